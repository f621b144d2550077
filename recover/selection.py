"""Chooses the profile when the user names none."""

from collections.abc import Sequence

from recover.models.hardware import gpu_gb
from recover.profile import Profile, load_profile


def can_run(profile: Profile) -> bool:
    return profile.serving_gb <= gpu_gb()


def default_profile(trained: Sequence[Profile] = ()) -> Profile:
    """The first of the profiles with a trained version that this hardware runs, else the largest built-in that fits."""
    best = next(profile for profile in (*trained, load_profile("paper"), load_profile("small")) if can_run(profile))
    return best.model_copy(update={"automatic": True})
