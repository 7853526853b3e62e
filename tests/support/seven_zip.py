"""A partner's 7-Zip."""

import shutil
import subprocess


def seven_zip(*arguments, cwd=None):
    program = shutil.which("7zz") or shutil.which("7z")
    assert program, "7-Zip is missing: run scripts/test"
    done = subprocess.run([program, *arguments], cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


def zipped_by_7zip(folder, members, *options):
    (folder / "members").mkdir()
    for name, content in members.items():
        (folder / "members" / name).write_bytes(content)
    seven_zip("a", "-tzip", *options, folder / "made.zip", *members, cwd=folder / "members")
    return (folder / "made.zip").read_bytes()


def opened_by_7zip(folder, archive, password):
    """The content of a zip whose one member has AES-256."""
    (path := folder / "received.zip").write_bytes(archive)
    assert b"AES-256" in seven_zip("l", "-slt", path)
    return seven_zip("x", "-so", f"-p{password}", path)
