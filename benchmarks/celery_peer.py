"""Celery's side of the dispatch benchmark: a task that makes one insert."""

import os
from functools import cache

import psycopg
from celery import Celery

app = Celery("peer", broker=os.environ["PEER_AMQP_URL"].removesuffix("%2F") + "/")


@cache
def database():
    return psycopg.connect(os.environ["PEER_DATABASE_URL"], autocommit=True)


@app.task(name="record", ignore_result=True)
def record(number):
    database().execute("INSERT INTO done VALUES (%s)", [number])
