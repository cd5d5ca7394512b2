"""What the pipeline keeps on disk: reading it, sharing it, checking it and tidying it."""
