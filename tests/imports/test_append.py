def test_missing_table_is_made_with_text_columns(api, warehouse):
    api.post("/imports", {"name": "zips", "connection": warehouse.name, "table": "zips", "mode": "append"})
    job = api.job(**{"import": "zips"})

    api.upload(job, "zips.csv", 'zip,town\r\n00501,"Holtsville, NY"\r\n8001,Zürich\r\n'.encode("utf-8-sig"))

    assert api.last(job, "import")["result"]["rows_loaded"] == 2
    assert warehouse.sql("SELECT zip, town FROM zips") == [("00501", "Holtsville, NY"), ("8001", "Zürich")]


def test_bad_file_loads_nothing_and_does_not_hold_up_the_next(api, folder, warehouse, orders_import):
    folder.put("out/bad.csv", b"id,item\n1,oats\nx,hay\n", age=200)
    folder.put("out/good.csv", b"item,id\nsalt,3\n", age=100)
    job = api.job(folder.source(), **{"import": orders_import})

    api.run(job)

    run = api.last(job, "import")
    assert (run["status"], run["error"]["code"], len(run["attempts"])) == ("failed", "bad_data", 1)
    assert [file["import"]["status"] for file in api.files(job)] == ["failed", "loaded"]
    assert warehouse.sql("TABLE orders") == [(3, "salt")]


def test_reimport_loads_a_file_again_on_purpose(api, warehouse, orders_import):
    job = api.job(**{"import": orders_import})
    file = api.upload(job, "a.csv", b"id,item\n1,oats\n")
    api.run(job)
    assert warehouse.sql("TABLE orders") == [(1, "oats")]

    api.post(f"/files/{file['id']}/reimport", status=202)
    api.settle(job)

    assert warehouse.sql("TABLE orders") == [(1, "oats")] * 2


def test_wrong_database_password_is_final_at_once_and_the_file_waits(admin, api, warehouse, orders_import):
    wrong = warehouse.url.replace("packhorse:", "packhorse:wrong")
    admin.patch(f"/connections/{warehouse.connection['id']}", {"url": wrong})
    job = api.job(**{"import": orders_import})

    api.upload(job, "a.csv", b"id,item\n1,oats\n")

    assert [attempt["error"]["code"] for attempt in api.last(job, "import")["attempts"]] == ["login_refused"]
    assert api.files(job)[0]["import"]["status"] == "waiting"
