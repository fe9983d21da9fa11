"""A check of the team's own. It gets a row, and says whether the summary passes."""


def is_calm(row: dict) -> bool | tuple[bool, str]:
    if "!" in row["prediction"]:
        return False, "It has an exclamation mark."
    return True
