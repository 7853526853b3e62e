def test_auditor_does_not_see_the_lines_that_an_import_left_out(stack, api, orders_import):
    auditor = stack.user("auditor")
    job = api.job(**{"import": orders_import})
    file = api.upload(job, "a.csv", b"id,item\n1,oats\n\nPrinted by the private ledger\n")
    api.settle(job)

    for path in (f"/files/{file['id']}", f"/runs/{api.last(job, 'import')['id']}"):
        assert "private" in str(api.get(path))
        assert "private" not in str(auditor.get(path)) and "'rows_loaded': 1" in str(auditor.get(path))
