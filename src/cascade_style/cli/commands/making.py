"""The commands that make pictures, clips and masks."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ...errors import missing_extra
from ...styles import located
from ..display import progress_bar, say
from ..flags import DeviceFlag, MachineFlags, Output, Overwrite, RunFlags, VideoFlags, given


def run(
    content: Path,
    /,
    *styles: Path,
    output: Output,
    stages: Path | None = None,
    lut: Path | None = None,
    overwrite: Overwrite = False,
    options: RunFlags = None,
) -> None:
    """Give the content the style of one or more pictures.

    Parameters
    ----------
    content
        The picture to restyle.
    styles
        One or more pictures or names of built-in styles, or a .cube file to apply.
    output
        A .png, .jpg, .tif, .webp or .avif file.
    stages
        A folder for each stage's picture and a plot of the loss terms.
    lut
        A .cube file for the look of a photographic recipe.
    """
    from ...api.stylize import stylize

    with progress_bar() as show:
        stylize(
            content,
            styles,
            output=output,
            stages=stages,
            lut=lut,
            overwrite=overwrite,
            on_progress=lambda p: show(p.fraction, p.stage),
            on_notice=say,
            **given(options),
        )


def masks(
    content: Path,
    style: Path | None = None,
    /,
    *,
    output: Output,
    overwrite: Overwrite = False,
    options: DeviceFlag = None,
) -> None:
    """Write masks that can be edited and given back: of corresponding regions, or with no style, of the subject.

    Parameters
    ----------
    output
        The folder for content_mask.png and style_mask.png, or for subject.png.
    """
    from ...io.files import check_writable, write_together
    from ...io.read import open_picture

    paths = [content, located(style)] if style else [content]
    pictures, names = list(map(open_picture, paths)), ["content_mask", "style_mask"] if style else ["subject"]
    targets = [check_writable(output / f"{name}.png", overwrite, paths) for name in names]
    from ...api.only import find_subject
    from ...api.regions import find_masks

    settings: dict[str, Any] = given(options) | {"on_notice": say}
    found = find_masks(pictures[0], pictures[1], **settings) if style else [find_subject(pictures[0], **settings)]
    write_together((target, mask.encode()) for target, mask in zip(targets, found, strict=True))
    for notice in (text for target in targets for text in target.notices):
        say(notice)


def batch(
    contents: Path,
    styles: Path | None = None,
    /,
    *,
    output: Output,
    format: str = "png",
    one_look: Annotated[bool, Parameter(negative=(), show_default=False)] = False,
    lut: Path | None = None,
    cluster: str | None = None,
    tls_ca_file: Path | None = None,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    unencrypted: Annotated[bool, Parameter(negative=(), show_default=False)] = False,
    overwrite: Overwrite = False,
    options: RunFlags = None,
) -> int:
    """Style every content with every style, or the rows of a CSV list. Run it again to do what is missing.

    Parameters
    ----------
    contents
        A picture, a folder, or a list with the columns content, style, content_mask, style_mask and output.
    styles
        A picture, a .cube file, a folder of them, or a built-in style's name.
    output
        The folder for the pictures and report.csv.
    format
        png, jpg, tif, webp or avif.
    one_look
        Fit one table of colours to all the contents, and give it to each. The recipe then defaults to look.
    lut
        A .cube file for that table.
    cluster
        The address of a dask.distributed scheduler: tls://HOST:PORT, or tcp:// on this machine.
    tls_ca_file
        The certificate of the authority that signed the cluster's. These three default to dask's configuration.
    tls_cert
        This client's certificate.
    tls_key
        Its private key.
    unencrypted
        Allow a cluster on other machines without TLS.
    """
    from ...batch.cluster import Cluster
    from ...batch.report import Outcome
    from ...batch.run import stylize_batch

    counts: Counter[str] = Counter()
    with progress_bar() as show:

        def heard(outcome: Outcome, total: int) -> None:
            counts[outcome.status] += 1
            show(counts.total() / total, outcome.item.output)
            if outcome.status in ("failed", "changed"):
                say(f"{outcome.status}: {outcome.message}")

        stylize_batch(
            contents,
            styles,
            output=output,
            format=format,
            overwrite=overwrite,
            one_look=one_look,
            lut=lut,
            cluster=Cluster(cluster, tls_ca_file, tls_cert, tls_key, unencrypted) if cluster else None,
            on_item=heard,
            on_notice=say,
            **given(options),
        )
    say(", ".join(f"{count} {status}" for status, count in counts.items()) + f". See {output / 'report.csv'}.")
    return int(bool(counts["failed"] or counts["changed"]))


def video(
    video: Path,
    style: Path,
    /,
    *,
    output: Output,
    start: str | None = None,
    end: str | None = None,
    fps: float | None = None,
    overwrite: Overwrite = False,
    options: VideoFlags = None,
) -> None:
    """Style a clip, keeping its sound and timing. Run it again to carry on after an interruption.

    Parameters
    ----------
    video
        A video, an animated GIF, WebP or PNG, or a folder of frames.
    output
        An .mp4, .mov, .mkv, .webm or .gif file, or a folder for the frames.
    start
        Where to begin, in seconds or as M:SS.
    end
        Where to stop.
    fps
        Frames a second, for a folder of frames. Default: 25.
    """
    from ...video.run import stylize_video

    with progress_bar() as show:
        stylize_video(
            video,
            style,
            output=output,
            start=start,
            end=end,
            fps=fps,
            overwrite=overwrite,
            on_progress=lambda f: show(f, "video"),
            on_notice=say,
            **given(options),
        )


def download() -> None:
    """Fetch all the pretrained weights, for use offline."""
    from ...nn.hub import NEEDED, weights_file

    for model in NEEDED:
        say(f"{model}: {weights_file(model)}")


def serve(*, port: int = 8765, data: Path | None = None, open: bool = True, options: MachineFlags = None) -> None:
    """Open the studio page, on this machine only.

    Parameters
    ----------
    data
        The folder in which it keeps pictures and results, if not the usual one.
    open
        Open it in a browser.
    """
    with missing_extra("web"):
        from ...web.server import serve

    serve(port, data, open, given(options), say)
