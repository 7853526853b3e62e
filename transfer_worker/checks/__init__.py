"""A job's checks of each file.

A check returns None if the file passes, and a `Hold` if it is refused. If it can't tell, it raises
`FileFailure` where that may be this file's doing, and `Failure` where no other file would fare better.
"""
