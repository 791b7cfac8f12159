from witfold import tool


@tool
def echo(text: str) -> str:
    """Returns its argument."""
    return text
