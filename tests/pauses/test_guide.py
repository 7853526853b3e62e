from tests.test_docs import blocks, shell


def test_the_guide_works_as_it_is_written(stack, admin, tmp_path):
    admin.post("/connections", {"name": "northbank", "type": "local", "root": str(tmp_path)})
    admin.job(name="wages", targets=[{"name": "bank", "connection": "northbank", "path": "in/"}])

    said = shell(stack, "".join(blocks("docs/guides/pause-a-partner.md", "sh")))

    assert (said.count("is paused until"), said.count("is not paused")) == (2, 3)
