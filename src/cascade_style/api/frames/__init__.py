"""Style a moving picture so that it holds steady. `Stylizer.frames` and the video command share this."""

from ...errors import missing_extra

with missing_extra("video"):
    import cv2  # noqa: F401
