"""Walk folders, decide what changed, extract in parallel, commit."""
