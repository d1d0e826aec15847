"""A job on Ray. Workers take shards of rows through targets and judges, and borrow all else from the driver."""
