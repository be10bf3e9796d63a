"""What a user can choose about a model. The defaults need no tuning."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)

from echosphere.errors import InputError
from echosphere.limits import (
    MAX_CELL_METRES,
    MAX_CELLS,
    MAX_CLASSES,
    MAX_NAME_LENGTH,
    MIN_CELL_METRES,
    MIN_CELLS,
)

MAX_FRAME_CAPACITY = 512

RuleName = Literal[
    "blend",
    "cosine",
    "relative_distance",
    "fuzzy",
    "dual_membership",
    "dual_cloud",
    "dual_mixture",
]
NEARBY_RULES = ("blend", "cosine")  # which go by the nearest templates, and not by a radius
_Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
_Number = Annotated[int, Field(ge=-(2**53), le=2**53)]


class Reading(BaseModel):
    """How the numbers in a training file became profiles. Only the file readers act on it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    values: _Name = Field(description="What the numbers were, such as `db` or `frequency`.")
    taper: _Name | None = Field(default=None, description="The window on frequency samples.")
    axis: Literal["rising", "falling"] | None = Field(
        default=None, description="Which way the file's axis ran, if it had one."
    )
    reverse: bool = Field(default=False, description="Whether the cells were reversed.")
    negative: bool = Field(default=False, description="Whether any real number was negative.")


class Settings(BaseModel):
    """A model's settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    false_reject_rate: float = Field(
        default=0.05, ge=0, le=0.5, description="Share of known echoes that may be rejected."
    )
    class_priors: dict[_Name, Annotated[float, Field(ge=0, le=1)]] | None = Field(
        default=None,
        max_length=MAX_CLASSES,
        description="How likely some classes are before any echo. The others share the rest.",
    )
    frame_degrees: float = Field(
        default=10.0, ge=0.5, le=360, description="Width of an aspect frame."
    )
    framing: Literal["equal", "adaptive"] = Field(
        default="equal", description="Adaptive frames are narrow where profiles change quickly."
    )
    frame_capacity: int = Field(
        default=64, ge=2, le=MAX_FRAME_CAPACITY, description="Most samples that a frame keeps."
    )
    duplicate_radius: float = Field(
        default=0.12,
        ge=0,
        le=1,
        description="An echo this close to a stored one, in class spacings, counts as a repeat.",
    )
    aspect_tolerance: float = Field(
        default=15.0, ge=0, le=180, description="Degrees by which an aspect hint may be wrong."
    )
    rule: RuleName = Field(default="blend", description="How each class gets its cost.")
    noise: Literal["match", "threshold", "off"] = Field(
        default="match",
        description="Match the stored profiles to each echo's noise, adapt only the rejection "
        "threshold, or do neither.",
    )
    features: Literal["profile", "spectrum", "vector"] = Field(
        default="profile",
        description="Compare profiles, the magnitudes of their spectra, or signed vectors as they "
        "are.",
    )
    level: Literal["free", "calibrated"] = Field(
        default="free", description="Whether any gain gives the same answer, or strength counts."
    )
    position: Literal["free", "fixed"] = Field(
        default="free",
        description="Whether any range shift gives the same answer, or range counts.",
    )
    power: float | None = Field(
        default=None,
        ge=0.05,
        le=2,
        description="Exponent that compresses magnitudes: by default chosen to suit the samples.",
    )
    exhaustive: bool = Field(
        default=False, description="Compare with every stored sample instead of a shortlist."
    )
    track_idle_seconds: float = Field(
        default=60.0, gt=0, le=86_400, description="A track idle for this long starts afresh."
    )
    cells: int | None = Field(
        default=None,
        ge=1,
        le=MAX_CELLS,
        description="Cells per profile. By default the first echo learned decides.",
    )
    cell_metres: float | None = Field(
        default=None,
        ge=MIN_CELL_METRES,
        le=MAX_CELL_METRES,
        description="Length of a range cell. Echoes that declare another are resampled. By default "
        "the first echo learned decides.",
    )
    unknown_label: _Name | _Number | None = Field(
        default=None,
        description='What `predict` calls a rejected echo: by default "unknown", or -1 when the '
        "labels are integers.",
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="Seeds eviction and calibration.")
    # Spelled out in the schema, as a reference would not resolve inside an OpenAPI request body.
    reading: Annotated[Reading, WithJsonSchema(Reading.model_json_schema())] | None = Field(
        default=None, description="How the training file was read, so that later files match it."
    )

    @field_validator("class_priors", mode="before")
    @classmethod
    def _by_name(cls, priors: Any) -> Any:
        named = isinstance(priors, dict)
        return {str(label): prior for label, prior in priors.items()} if named else priors

    @field_validator("class_priors")
    @classmethod
    def _at_most_one(cls, priors: dict[str, float] | None) -> dict[str, float] | None:
        if priors and sum(priors.values()) > 1 + 1e-6:
            raise ValueError(f"they add up to {sum(priors.values()):g}, which is more than 1")
        return priors or None

    @field_validator("cells")
    @classmethod
    def _long_enough(cls, cells: int | None, info: ValidationInfo) -> int | None:
        if cells is not None and cells < MIN_CELLS and info.data.get("features") != "vector":
            raise ValueError(f"a profile has at least {MIN_CELLS} cells")
        return cells

    @property
    def vectors(self) -> bool:
        return self.features == "vector"

    @property
    def slides(self) -> bool:
        """Whether an echo may be moved in range, and so cut out or padded."""
        return self.position == "free" and not self.vectors

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"setting {fault['loc'][0]}: {fault['msg']}") from None
