"""The error that is meant for the owner's eyes."""


class UserError(Exception):
    """Something that cannot be done, said in plain words. The command line prints it and exits non-zero."""
