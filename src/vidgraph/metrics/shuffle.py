"""The `shuffled-video` control: a model's captions, dealt to the clips of other videos."""

import random
from collections.abc import Sequence


def deal(videos: Sequence[str], seed: int) -> list[int]:
    """For each clip, the clip whose caption it gets. There must be two videos or more.

    Each caption is used once, unless one video holds more than half of the clips.
    """
    chance = random.Random(seed)
    clips_of: dict[str, list[int]] = {}
    for clip, video in enumerate(videos):
        clips_of.setdefault(video, []).append(clip)
    groups = list(clips_of.values())
    chance.shuffle(groups)
    # With each video's clips side by side, a step as long as the longest run leaves the video.
    circle = [clip for group in groups for clip in group]
    longest = max(groups, key=len)
    others = [clip for group in groups if group is not longest for clip in group]
    givers = [0] * len(videos)
    for place, clip in enumerate(circle):
        giver = circle[(place + len(longest)) % len(circle)]
        givers[clip] = chance.choice(others) if videos[giver] == videos[clip] else giver
    return givers
