class WitWorld:
    def echo(self, text: str) -> str:
        return text
