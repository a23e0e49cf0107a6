"""Labelled streams of strings: logs in several styles, and noisy copies of a few originals."""

import random
import re
import string
import time
from collections.abc import Callable

_USERS = "root admin alice bob carol dave erin frank oracle git deploy www backup test guest"
_FIELDS: dict[str, Callable[[random.Random], object]] = {
    "n": lambda r: r.randrange(10 ** r.randint(1, 6)),
    "real": lambda r: f"{r.uniform(-50, 900):.2f}",
    "ip": lambda r: ".".join(str(r.randrange(256)) for _ in range(4)),
    "hex": lambda r: r.randbytes(4).hex(),
    "mac": lambda r: r.randbytes(6).hex(":"),
    "uuid": lambda r: "-".join(r.randbytes(size).hex() for size in (4, 2, 2, 2, 6)),
    "time": lambda r: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(r.randrange(2**30))),
    "date": lambda r: time.asctime(time.gmtime(r.randrange(2**30)))[4:19],
    "word": lambda r: "".join(r.choices(string.ascii_lowercase, k=r.randint(4, 10))),
    "user": lambda r: r.choices(_USERS.split(), [1 / rank for rank in range(1, 16)])[0],
    "host": lambda r: r.choice(["mail.example.com", "db-3.internal", "gateway", "wiki.lan"]),
    "path": lambda r: "/" + "/".join(r.sample(["var", "srv", "data", "v2"], r.randint(1, 4))),
    "table": lambda r: r.choice(["orders", "users", "invoices", "line_items", "sessions", "stock"]),
    "city": lambda r: r.choice(["Paris", "Lima", "Oslo", "Delhi", "Cairo", "Tokyo", "Perth"]),
    "verb": lambda r: r.choice(["GET", "GET", "POST", "PUT", "DELETE"]),
    "size": lambda r: f"{r.uniform(1, 999):.1f} {r.choice(['B', 'KB', 'MB'])}",
    "ids": lambda r: " ".join(str(r.randrange(9999)) for _ in range(r.randint(1, 6))),
}  # fmt: skip

# Each style is a prefix for every line, and its statements.
LOG_STYLES = {
    "logins": ("", """
        Password rejected for {user} from {ip} port {n}
        Password rejected for unknown account {word} from {ip} port {n}
        Password accepted for {user} from {ip} port {n}
        Unknown account {word} from {ip}
        Peer {ip} hung up: {n}: goodbye [early]
        auth(login): check failed; uid={n} tty=ssh remote={host}
        auth(login): check failed; uid={n} tty=ssh remote={host} account={user}
        auth(login): shell opened for user {user}
        auth(login): shell closed for user {user}
        reverse lookup of {host} [{ip}] does not match
        {user} ran out of attempts"""),
    "syslog": ("{date} {host} ", """
        cron[{n}]: ({user}) job {path} finished
        kernel: link eth{n} is up at {n} Mbps
        kernel: link eth{n} is down
        dhcp[{n}]: offered {ip} to {mac} via eth{n}
        dhcp[{n}]: leased {ip} to {mac} via eth{n}
        mailer[{n}]: {hex}: to=<{user}@example.com>, delay={real}, status=sent
        init[{n}]: Started session {n} of user {user}.
        clock[{n}]: stepped by {real} s against {ip}
        kernel: out of memory: killed process {n} ({word})"""),
    "java": ("{time} ", """
        INFO [pool-{n}] c.e.shop.Orders: Order {uuid} placed by {user} in {city}
        INFO [pool-{n}] c.e.shop.Orders: Order {uuid} shipped from depot {n}
        INFO [pool-{n}] c.e.shop.Cache: Evicted {n} entries, freeing {size}
        INFO [pool-{n}] c.e.shop.Cache: Warmed {n} regions, loading {size}
        WARN [pool-{n}] c.e.shop.Db: Slow query on {table} took {n} ms
        DEBUG [main] c.e.shop.Db: Pool has {n} idle and {n} busy
        ERROR [pool-{n}] c.e.shop.Pay: Card declined for order {uuid}: code {n}
        INFO [main] c.e.shop.Jobs: Retrying batches {ids}
        INFO [main] c.e.shop.Jobs: Heartbeat"""),
    "json": ('{{"time":"{time}",', """
        "level":"info","msg":"request served","method":"{verb}","path":"{path}","ms":{real}}}
        "level":"info","msg":"user login","user":"{user}","ip":"{ip}"}}
        "level":"info","msg":"user logout","user":"{user}","ip":"{ip}"}}
        "level":"warn","msg":"retrying call","target":"{host}","attempt":{n}}}
        "level":"error","msg":"query failed","table":"{table}","trace":"{word}"}}
        "level":"debug","msg":"tick"}}"""),
    "logfmt": ("ts={time} ", """
        level=info msg="compaction done" table={table} took={real}s
        level=info msg="flush done" table={table} took={real}s
        level=warn msg="peer is slow" peer={host} region={city}
        level=info event=upload user={user} file={word}.png bytes={n}
        level=info event=download user={user} file={word}.png bytes={n}
        level=error msg="lease lost" id={uuid}"""),
    "terse": ("", """
        temperature={n}
        Bus timer expired
        Bus ok
        Bus error
        Bus error on lane L-{n}:{n}
        idle
        degraded
        halted
        not answering
        writing dump.{n}
        pc {hex} sp {hex}
        {n} vector alignment traps
        {n} scalar alignment traps
        fetch address: 0x{hex}
        store address: 0x{hex}
        Rotor speeds ( {n} {n} {n} {n} )"""),
    "wordy": ("", """
        {user} logged in from {city}
        Customer {word} moved from {city} to {city} with plan {table}
        {verb} {path} returned {n} in {n} ms
        Sending reminder to {word} about {word} tomorrow morning
        Table {table} vacuumed by {user}
        Cache miss for key {word}
        Cache hit for key {word}
        Worker {word} started
        Worker {word} stopped
        Hello {word}"""),
}  # fmt: skip


def log_lines(style: str, count: int, seed: int = 0) -> tuple[list[str], list[int]]:
    """Return lines of one style, and the statement behind each. Frequencies fall with rank."""
    rng = random.Random(seed)
    prefix, text = LOG_STYLES[style]
    statements = [prefix + line.strip() for line in text.strip().splitlines()]
    rng.shuffle(statements)
    numbers = range(len(statements))
    labels = rng.choices(numbers, [1 / (number + 1) for number in numbers], k=count)
    return [
        re.sub(r"\{(\w+)\}", lambda field: str(_FIELDS[field[1]](rng)), statements[label])
        .replace("{{", "{")
        .replace("}}", "}")
        for label in labels
    ], labels


def noisy_copies(
    originals: list[str], count: int, error_rate: float, seed: int = 0
) -> tuple[list[str], list[int]]:
    """Return copies with substitutions, insertions and deletions, each at `error_rate`."""
    rng, alphabet = random.Random(seed), sorted(set("".join(originals)))

    def miscopy(letter: str) -> str:
        outcomes = rng.choice(alphabet), letter + rng.choice(alphabet), "", letter
        return outcomes[min(int(rng.random() / error_rate), 3)]

    labels = rng.choices(range(len(originals)), k=count)
    return ["".join(map(miscopy, originals[label])) for label in labels], labels


def genes(count: int, length: int, seed: int = 0) -> list[str]:
    rng = random.Random(seed)
    return ["".join(rng.choices("ACGT", k=length)) for _ in range(count)]
