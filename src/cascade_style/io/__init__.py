"""Pictures, masks and LUTs on disk. Nothing here imports torch, so a bad file is refused at once."""
