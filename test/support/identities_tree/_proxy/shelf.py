"""A second provider: the boxes listed in a JSON file. It notes each call in a log beside it."""

import contextlib
import json
import threading
from pathlib import Path

from saltern.errors import SalternError
from saltern.identities import Inventory, Member, engine

__proxyenabled__ = ["shelf"]


class Shelf:
    def __init__(self, path):
        self.path = Path(path)

    def boxes(self):
        try:
            return json.loads(self.path.read_text())
        except FileNotFoundError:
            raise SalternError("The shelf is out of reach") from None

    def discover(self):
        members = [
            Member(f"box.{box['name']}", handle, {"platform": "box", **box})
            for handle, box in self.boxes().items()
        ]
        return Inventory(members, {"platform": "shelf"})

    def ping(self):
        self.boxes()

    def ping_member(self, batch, handle):
        if self.boxes().get(handle, {}).get("lost"):
            raise SalternError("The box is lost")

    @contextlib.contextmanager
    def batch(self, handles):
        with self.path.with_suffix(".batches").open("a") as log:
            log.write(json.dumps(sorted(handles)) + "\n")
        yield Batch(self, handles)


class Batch:
    def __init__(self, shelf, handles):
        self.shelf = shelf
        self.everyone = threading.Barrier(len(handles))
        self.lock = threading.Lock()

    def change(self, handle, **values):
        with self.lock:
            boxes = self.shelf.boxes()
            if values:
                boxes[handle].update(values)
            else:
                del boxes[handle]
            draft = self.shelf.path.with_suffix(".draft")
            draft.write_text(json.dumps(boxes))
            draft.replace(self.shelf.path)


def provider(settings, opts):
    return Shelf(settings["path"])


def secret_keys():
    return ["shelf_login"]


def init(opts):
    engine.take_over_proxy(opts)


def shutdown(opts):
    pass
