"""The library's own exceptions."""


class SettingsError(ValueError):
    """Settings that cannot work. `problems` pairs each setting's name with what is wrong."""

    def __init__(self, problems: list[tuple[str, str]]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return " ".join(f"{name}: {problem}" for name, problem in self.problems)


class ModelFileError(ValueError):
    """Stored bytes that are damaged, of a later format, or made for other settings."""


class EmbeddingModelError(ValueError):
    """An embedding model that cannot be had, or cannot be run."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)

    def __str__(self) -> str:
        return "Cannot use the embedding model {}: {}.".format(*self.args)
