class UserError(Exception):
    """Something a person can put right. The message names the cause and is shown as it is."""


class AlreadyServing(UserError):
    pass
