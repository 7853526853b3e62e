"""Why only the partner can tell whether it has a file."""

from typing import Literal

Unconfirmed = Literal[
    "taken_early", "reply_lost", "signature_reply_lost", "marker_reply_lost", "connection_changed"
]

EXPLANATIONS: dict[Unconfirmed, str] = {
    "taken_early": (
        "Its temporary file vanished before it could be renamed. The partner probably takes each file as it "
        "is closed, and has this one under its temporary name, which holds the word packhorse, and not "
        "under its final name. For such a partner, set the connection's temp_dir, or set its temp_names to "
        "false."
    ),
    "reply_lost": (
        "An attempt broke off as the file was getting its final name, and afterwards the file was not there. "
        "Most likely the partner has taken it."
    ),
    "signature_reply_lost": "The file got its final name, but it is not known whether its signature did.",
    "marker_reply_lost": "The file got its final name, but it is not known whether its ready marker did.",
    "connection_changed": (
        "An attempt broke off as the file was getting its final name, and the connection now leads elsewhere."
    ),
}
