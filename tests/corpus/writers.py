"""Writes one data set in each layout. It is a list of (video, split, start, end, caption)."""

import csv
import io
import json
from collections import defaultdict

import openpyxl
import pandas as pd

from tests.corpus.samples import write_json

HEADER = ["video", "split", "start", "end", "caption"]


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups.items()


def objects(rows, *without):
    return [{k: v for k, v in zip(HEADER, row, strict=True) if k not in without} for row in rows]


def write_csv(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    csv.writer(stream := io.StringIO(), **options).writerows(rows)
    path.write_bytes(stream.getvalue().encode("utf-8-sig"))
    return path


def clips_of(rows):
    return [(*key, [row[4] for row in own]) for key, own in grouped(rows, lambda row: row[:4])]


def sheets(folder, rows):
    book = openpyxl.Workbook()
    for split, own in grouped(rows, lambda row: row[1]):
        sheet = book.create_sheet(split.title())
        for row in [("Clip", "", "In", "Out", "Text"), *own]:
            sheet.append([row[0], *row[2:]])
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def parquet(folder, rows):
    pd.DataFrame(clips_of(rows), columns=HEADER).to_parquet(folder / "a.parquet")
    return folder / "a.parquet"


def pandas_csv(folder, rows):
    """From Parquet, so its lists are NumPy's."""
    pd.read_parquet(parquet(folder, rows)).to_csv(folder / "a.csv")
    return folder / "a.csv"


def panda(folder, rows):
    table = [
        [*key, [[f"0:00:{time:06.3f}" for time in row[2:4]] for row in own], [r[4] for r in own]]
        for key, own in grouped(rows, lambda row: row[:2])
    ]
    return write_csv(folder / "a.csv", [["videoID", "phase", "timestamp", "caption"], *table])


def numbered_columns(folder, rows):
    table = [[v, split, f"{start} - {end}", *said] for v, split, start, end, said in clips_of(rows)]
    header = [
        "File",
        "Set",
        "Time range",
        "Description",
        *(f"Description {n}" for n in range(2, 9)),
    ]
    return write_csv(folder / "a.csv", [header, *table], delimiter=";")


def json_lines(folder, rows):
    items = ({"video": v, "split": s, "segment": [a, b], "text": t} for v, s, a, b, t in rows)
    (folder / "a.jsonl").write_text("\r\n".join(map(json.dumps, items)))
    return folder / "a.jsonl"


def coco(folder, rows):
    videos = [key for key, _ in grouped(rows, lambda row: row[:2])]
    images = [{"id": n + 100, "file_name": v, "split": s} for n, (v, s) in enumerate(videos)]
    said = [
        {"id": 1, "image_id": videos.index(row[:2]) + 100} | item
        for row, item in zip(rows, objects(rows, "video", "split"), strict=True)
    ]
    return write_json(folder / "a.json", {"annotations": said, "images": images})


def youcook(folder, rows):
    database = {
        video: {
            "subset": split,
            "annotations": [{"id": 0, "segment": r[2:4], "sentence": r[4]} for r in own],
        }
        for (video, split), own in grouped(rows, lambda row: row[:2])
    }
    return write_json(folder / "a.json", {"version": "1", "database": database})


def activitynet(folder, rows):
    for split, some in grouped(rows, lambda row: row[1]):
        content = {
            video: {
                "duration": 60,
                "timestamps": [r[2:4] for r in own],
                "sentences": [r[4] for r in own],
            }
            for video, own in grouped(some, lambda row: row[0])
        }
        write_json(folder / f"yc2_{split}.json", content)
    return folder


def split_keys(folder, rows):
    content = {split: objects(own, "split") for split, own in grouped(rows, lambda row: row[1])}
    return write_json(folder / "a.json", content)


def split_folders(folder, rows):
    for split, own in grouped(rows, lambda row: row[1]):
        table = [["file_name", "start", "end", "text"], *([row[0], *row[2:]] for row in own)]
        write_csv(folder / split / "metadata.csv", table)
    return folder


def subtitles(folder, rows, vtt=False):
    for (video, split), own in grouped(rows, lambda row: row[:2]):
        cues = [
            f"{f'cue{n}' if vtt else n}\n00:00:{start:06.3f} --> 00:00:{end:06.3f}".replace(
                ".", "." if vtt else ","
            )
            + (" align:start\n<v Ann>" if vtt else "\n")
            + text.replace(" ", "\n", 1)
            for n, (_, _, start, end, text) in enumerate(sorted(own), 1)
        ]
        path = folder / split / (video.removesuffix(".mp4") + (".en.vtt" if vtt else ".srt"))
        path.parent.mkdir(exist_ok=True)
        text = ("WEBVTT\n\n" + "\n\nNOTE a remark\n\n".join(cues)) if vtt else "\n\n".join(cues)
        path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig" if vtt else "utf-16"))
    return folder


def sidecars(folder, rows):
    for (video, split), own in grouped(rows, lambda row: row[:2]):
        (folder / split).mkdir(exist_ok=True)
        (folder / split / video).touch()
        (folder / split / video).with_suffix(".txt").write_text("\r\n".join(row[4] for row in own))
    (folder / "README.txt").write_text("Our clips.")
    return folder


def headerless(folder, rows):
    (folder / "a.tsv").write_text("".join(f"{r[1]}/{r[0]}\t{r[4]}\n" for r in rows))
    return folder / "a.tsv"


def one_object_each(folder, rows):
    for number, item in enumerate(objects(rows)):
        write_json(folder / f"{number}.json", item)
    return folder


def chats(folder, rows):
    items = [
        {
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": [{"type": "video", "video": video}, {"text": "Say."}]},
                {"role": "assistant", "content": [{"type": "text", "text": text}]},
            ],
            **{"split": split, "start": start, "end": end},
        }
        for video, split, start, end, text in rows
    ]
    return write_json(folder / "a.json", items)


def chats_in_csv(folder, rows):
    """As pandas writes ShareGPT's records."""
    ask = {"from": "human", "value": "<video>\nSay what happens."}
    table = [[[v], *rest, [ask, {"from": "gpt", "value": text}]] for v, *rest, text in rows]
    return write_csv(folder / "a.csv", [["videos", *HEADER[1:4], "conversations"], *table])


def label_studio(folder, rows):
    def results(number, row):
        region = {"start": row[2], "end": row[3], "labels": ["Event"]}
        said = {"type": "textarea", "from_name": "what", "value": {"text": [row[4]]}}
        return [{"id": number, "type": "labels", "value": region}, {"id": number} | said]

    tasks = [
        {
            "data": {"video_url": video, "split": split},
            "annotations": [{"result": [r for pair in enumerate(own) for r in results(*pair)]}],
        }
        for (video, split), own in grouped(rows, lambda row: row[:2])
    ]
    return write_json(folder / "a.json", tasks)


def label_studio_csv(folder, rows):
    def regions(own):
        return json.dumps([{"start": r[2], "end": r[3], "labels": ["Event"]} for r in own])

    table = [
        [*key, regions(own), json.dumps([row[4] for row in own])]
        for key, own in grouped(rows, lambda row: row[:2])
    ]
    return write_csv(folder / "a.csv", [["video", "split", "events", "caption"], *table])


def elan(folder, rows):
    header = ["Begin Time - msec", "End Time - msec", "Duration - msec", "Tier 1", "File"]
    table = [
        [int(a * 1000), int(b * 1000), int((b - a) * 1000), text, f"{split}/{video[:-4]}.eaf"]
        for video, split, a, b, text in rows
    ]
    return write_csv(folder / "a.txt", [header, *table], delimiter="\t")


def elan_rows(folder, rows):
    lines = [
        f"default\t\t00:00:{a:06.3f}\t{a}\t00:00:{b:06.3f}\t{b}\t{text}\t{split}/{video[:-4]}.eaf"
        for video, split, a, b, text in rows
    ]
    (folder / "a.txt").write_text("\n".join(lines))
    return folder / "a.txt"


def via_csv(folder, rows):
    table = [
        [n, json.dumps([f"{split}/{video}"]), 0, [start, end], [], json.dumps({"1": text})]
        for n, (video, split, start, end, text) in enumerate(rows)
    ]
    path = write_csv(folder / "a.csv", table)
    path.write_text(
        '# ATTRIBUTE = {"1":{"aname":"event","type":1}}\n# CSV_HEADER = metadata_id,file_list,'
        "flags,temporal_coordinates,spatial_coordinates,metadata\n" + path.read_text("utf-8-sig")
    )
    return path


def via_project(folder, rows):
    numbered = dict(enumerate(rows))
    content = {
        "attribute": {"1": {"aname": "event"}},
        "file": {n: {"fname": f"{row[1]}/{row[0]}"} for n, row in numbered.items()},
        "view": {n: {"fid_list": [n]} for n in numbered},
        "metadata": {
            f"{n}_x": {"vid": n, "z": row[2:4], "xy": [], "av": {"1": row[4]}}
            for n, row in numbered.items()
        },
    }
    return write_json(folder / "a.json", content)


def whisper(folder, rows):
    for (video, split), own in grouped(rows, lambda row: row[:2]):
        segments = [{"id": 0, "start": r[2], "end": r[3], "text": f" {r[4]}"} for r in own]
        content = {"text": " ".join(row[4] for row in own), "segments": segments, "language": "en"}
        write_json((folder / split / video).with_suffix(".json"), content)
        (folder / split / video).touch()
    return folder


def flickr(folder, rows):
    lines = (f"{row[1]}/{row[0]}#{number}\t{row[4]}\n" for number, row in enumerate(rows))
    (folder / "a.token").write_text("".join(lines))
    return folder / "a.token"


def line_pairs(folder, rows):
    (folder / "videos.txt").write_text("".join(f"{row[1]}/{row[0]}\r\n" for row in rows))
    (folder / "prompts.txt").write_text("\n".join(row[4] for row in rows), "utf-16")
    return folder


WRITERS = {
    "csv": lambda folder, rows: write_csv(folder / "a.csv", [HEADER, *rows]),
    "list": lambda folder, rows: write_json(folder / "a.json", objects(rows)),
    "wrapped": lambda folder, rows: write_json(folder / "a.json", {"data": objects(rows)}),
    "columns": lambda folder, rows: write_json(
        folder / "a.json", pd.DataFrame(objects(rows)).to_dict()
    ),
    "vtt": lambda folder, rows: subtitles(folder, rows, vtt=True),
}
WRITERS |= {
    write.__name__: write
    for write in (
        *(sheets, parquet, pandas_csv, panda, numbered_columns, json_lines, coco, youcook),
        *(activitynet, split_keys, split_folders, subtitles, sidecars, headerless, one_object_each),
        *(chats, chats_in_csv, label_studio, label_studio_csv, elan, elan_rows, via_csv),
        *(via_project, whisper, flickr, line_pairs),
    )
}
WITHOUT_TIMES = ("sidecars", "headerless", "flickr", "line_pairs")
