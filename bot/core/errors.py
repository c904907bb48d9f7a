class UserError(Exception):
    """Something a person can put right. The message names the cause and is shown as it is."""


class AlreadyServing(UserError):
    pass


def first_cause(error: BaseException, *expected: type[BaseException]) -> BaseException:
    """Looks through the groups that tasks wrap an error in. Raises it if any part is not `expected`."""
    if isinstance(error, BaseExceptionGroup):
        first, *_ = [first_cause(inner, *expected) for inner in error.exceptions]
        return first
    if not isinstance(error, expected):
        raise error
    return error
