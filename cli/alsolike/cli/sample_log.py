"""A generated listening log: real artists, made-up listeners. `python -m alsolike.cli.sample_log` prints it."""

import csv
import random
import sys
from collections import Counter
from typing import TextIO

# Within a scene the better known come first, and each scene borders on the next.
SCENES = (
    ("Beyonce", "Rihanna", "Alicia Keys", "Lady Gaga", "Adele", "Dua Lipa", "Mariah Carey", "Usher"),
    ("Kendrick Lamar", "Jay-Z", "Eminem", "Nas", "OutKast", "Missy Elliott", "Wu-Tang Clan", "A Tribe Called Quest"),
    ("Miles Davis", "John Coltrane", "Nina Simone", "Bill Evans", "Ella Fitzgerald", "Thelonious Monk", "Chet Baker"),
    ("Bob Dylan", "Joni Mitchell", "Neil Young", "Leonard Cohen", "Johnny Cash", "Nick Drake", "Tom Waits"),
    ("The Beatles", "The Rolling Stones", "Pink Floyd", "Queen", "David Bowie", "Led Zeppelin", "The Kinks"),
    ("Metallica", "Iron Maiden", "Black Sabbath", "AC/DC", "Slayer", "Megadeth", "Judas Priest"),
    ("Radiohead", "The Cure", "The Smiths", "Joy Division", "Pixies", "Arcade Fire", "Portishead", "Blur"),
    ("Daft Punk", "Massive Attack", "Kraftwerk", "Aphex Twin", "The Chemical Brothers", "Moby", "Justice"),
)
_LISTENERS = 1000
_SESSIONS = 12
# How likely a session is to come from the listener's own scene, the one after it, and so on round the circle.
_PULL = (40, 6, 1, 1, 1, 1, 1, 6)


def write_sample_log(file: TextIO) -> None:
    """Writes the same rows of user, artist and plays every time."""
    chance = random.Random(0)
    rows = csv.writer(file, lineterminator="\n")
    rows.writerow(("user", "artist", "plays"))
    for listener in range(_LISTENERS):
        home = listener % len(SCENES)
        plays = Counter[str]()
        for scene in chance.choices(SCENES[home:] + SCENES[:home], _PULL, k=_SESSIONS):
            (artist,) = chance.choices(scene, [1 / (rank + 2) for rank in range(len(scene))])
            plays[artist] += 1 + int(chance.expovariate(0.1))
        rows.writerows((f"listener-{listener + 1}", artist, total) for artist, total in plays.items())


if __name__ == "__main__":
    write_sample_log(sys.stdout)
