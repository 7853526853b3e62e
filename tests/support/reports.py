import csv
import io


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def report(api, path, **filters):
    reply = api.http.get(path, params=filters | {"format": "csv"})
    assert reply.status_code == 200, reply.text
    return rows_of(reply.content)


def backdate(stack, file, moment):
    stack.sql("UPDATE files SET arrived_at = %s WHERE id = %s", moment, file["id"])
