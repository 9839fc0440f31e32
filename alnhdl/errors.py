"""The two ways in which a job fails. Each message names the cause, and the fix where there is one."""


class InputError(ValueError):
    """Bad input or usage: exit status 2."""


class CheckFailed(RuntimeError):
    """The input was fine but the result is not (a mismatch, no fit, timing missed): exit status 1."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
