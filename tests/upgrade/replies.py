"""All that the API tells of an installation, and how that may differ after the upgrade."""

from copy import deepcopy

OLD_EXCLUDES = [".*", "*.part", "*.partial", "*.filepart", "*.tmp", "*.temp", "*.TMP", "*.crdownload", "~$*"]

# The changes that the changelog announces: a part of a job, fields that it had, and fields that it then has.
JOB_CHANGES = [
    ("source", {"settle": "10s"}, {"settle": "auto"}),
    ("source", {"exclude": []}, {"default_excludes": False}),
    ("source", {"exclude": OLD_EXCLUDES}, {"exclude": [], "default_excludes": True}),
    ("source", {"exclude": ["*.bak"]}, {"default_excludes": True}),
    ("source", {"path": "out/{eu,us}/*"}, {"path": "out/{{eu,us}}/*"}),
    ("retry", {}, {"resume_every": "15m"}),
]

LISTS = ("users", "connections", "keys", "imports", "counters", "jobs", "files", "runs", "agents", "audit")
BELOW_EACH = {"users": "tokens", "counters": "history", "runs": "rejects"}


def read_everything(admin, times_after):
    """The replies, by path."""
    replies = {}
    for name in LISTS:
        listing = admin.get(f"/{name}", limit=1000)
        assert listing["items"] and not listing["next"], name
        # Reading the rejects below is itself audited as a download.
        listing["items"] = [item for item in listing["items"] if item.get("action") != "download"]
        replies[f"/{name}"] = [item["id"] for item in listing["items"]]
        for item in listing["items"]:
            replies[path := f"/{name}/{item['id']}"] = item
            if name in BELOW_EACH and item.get("kind") in (None, "import"):
                replies[f"{path}/{BELOW_EACH[name]}"] = admin.get(f"{path}/{BELOW_EACH[name]}")
            if name == "jobs":
                replies[f"{path}/upcoming"] = admin.get(f"{path}/upcoming", count=20, after=times_after)
    return replies


def with_announced_changes(replies):
    expected = deepcopy(replies)
    for part, had, has in JOB_CHANGES:
        paths = [f"/jobs/{id}" for id in replies["/jobs"]]
        changed = [path for path in paths if had.items() <= replies[path][part].items()]
        assert changed, f"No job's {part} had {had}."
        for path in changed:
            expected[path][part] |= has
    return expected


def differences(old, new, where=""):
    """A field that only `new` has is no difference."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new.get(key, "(missing)"), f"{where} {key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{where} {index}")
    elif old != new:
        yield f"{where}: {old!r} became {new!r}"
