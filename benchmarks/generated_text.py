"""Labelled streams of strings: logs in several styles, and noisy copies of a few originals."""

# ruff: noqa: RUF001

import random
import re
import string
import time
from collections.abc import Callable

_USERS = "root admin alice bob carol dave erin frank oracle git deploy www backup test guest"
_PLACES = "Paris,Lima,Oslo,Delhi,New York,Cape Town,Rio de Janeiro,San Jose,San Diego,Perth"
_SURNAMES, _GIVEN_NAMES = "王李张刘陈杨黄赵", "伟芳娜敏静丽强磊军洋"
_CHINESE_TOWNS = "北京 上海 广州 哈尔滨 乌鲁木齐 杭州 石家庄 西安 南京"
_JAPANESE_NAMES = "佐藤 鈴木 高橋 長谷川 林 佐々木 さくら マイケル 田中 中村"
_THAI_TOWNS = "เชียงใหม่ ภูเก็ต ขอนแก่น กรุงเทพ ระยอง สงขลา อุดรธานี ตรัง น่าน"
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
    "place": lambda r: r.choice(_PLACES.split(",")),
    "person": lambda r: " ".join(r.sample(_USERS.title().split(), r.choice([1, 2, 2, 3]))),
    "alias": lambda r: " ".join(r.sample(_USERS.split(), r.choice([1, 1, 1, 2]))),
    "tags": lambda r: ",".join(f'"{tag}"' for tag in r.sample(_USERS.split(), r.randint(0, 4))),
    "zh": lambda r: r.choice(_SURNAMES) + "".join(r.sample(_GIVEN_NAMES, r.randint(1, 2))),
    "zh_town": lambda r: r.choice(_CHINESE_TOWNS.split()),
    "ja": lambda r: r.choice(_JAPANESE_NAMES.split()),
    "th": lambda r: r.choice(_THAI_TOWNS.split()),
    "colour": lambda r: f"\x1b[{r.choice(['', '1;', '38;5;'])}{r.randint(31, 37)}m",
    "plain": lambda r: "\x1b[0m",
    "nl": lambda r: "\n",
    "java": lambda r: _frames(r, "\n\tat com.shop.{0}.{1}({0}.java:{2})"),
    "escaped": lambda r: _frames(r, "\\n\\tat com.shop.{0}.{1}({0}.java:{2})"),
    "python": lambda r: _frames(r, '\n  File "/app/{0}.py", line {2}, in {1}\n    {1}({0})'),
    "go": lambda r: _frames(r, "\nmain.(*{0}).{1}(0xc{2})\n\t/src/{0}.go:{2} +0x1d"),
    "node": lambda r: _frames(r, "\n    at {0}.{1} (/srv/{0}.js:{2}:9)"),
    "labels": lambda r: ", ".join(f'"label_{name}": "shop-{name}"' for name in _USERS.split() * 3),
}  # fmt: skip


def _frames(rng: random.Random, frame: str) -> str:
    names = _USERS.split()
    return "".join(
        frame.format(rng.choice(names).title(), rng.choice(names), rng.randrange(999))
        for _ in range(rng.randint(1, 25))
    )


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

# Lines that are hard to read as words.
AWKWARD_STYLES = {
    "coloured": ("{colour}{time}{plain} ", """
        {colour}INFO{plain} listening on {colour}{ip}{plain}
        {colour}INFO{plain} built {colour}{word}{plain} in {n} ms
        {colour}WARN{plain} {colour}disk{plain} is {n} percent full
        {colour}ERROR{plain} tests failed: {colour}{n}{plain}
        {colour}ERROR{plain} tests skipped: {colour}{n}{plain}"""),
    "traces": ("{time} ", """
        ERROR Checkout failed{nl}java.lang.IllegalStateException: cart {n} is empty{java}
        ERROR Sync failed{nl}java.io.IOException: reset{java}{nl}Caused by: a.Timeout: {n} ms{java}
        Traceback (most recent call last):{python}{nl}KeyError: '{word}'
        Traceback (most recent call last):{python}{nl}ValueError: invalid literal for int()
        panic: index out of range [{n}]{nl}{nl}goroutine {n} [running]:{go}
        TypeError: Cannot read properties of undefined{node}
        WARN Slow query:{nl}  SELECT {word}{nl}  FROM {table}
        INFO Checkout done for cart {n}"""),
    "long": ('{{"kubernetes": {{{labels}}}, "message": ', """
        "cache is warm", "resource": {{{labels}}}, "trace": "{word}"}}
        "cache is cold", "resource": {{{labels}}}, "trace": "{word}"}}
        "queue is long", "resource": {{{labels}}}, "trace": "{word}"}}
        "order {n} shipped", "resource": {{{labels}}}, "trace": "{word}"}}
        "{user} changed the password", "resource": {{{labels}}}, "trace": "{word}"}}
        "moved to {place} today", "resource": {{{labels}}}, "trace": "{word}"}}
        "tick", "resource": {{{labels}}}, "trace": "{word}"}}"""),
    "compact": ('{{"t":{n},', """
        "event":"view","path":"{path}","tags":[{tags}]}}
        "event":"click","path":"{path}","tags":[{tags}]}}
        "event":"signup","name":"{person}","from":"{place}"}}
        "op":"sync","ids":[{n},{n}],"ok":true}}
        "msg":"crashed","stack":"java.lang.Error: {n}{escaped}"}}"""),
    "chinese": ("{time} ", """
        用户{zh}登录成功，来自{ip}
        用户{zh}登录失败，来自{ip}
        用户{zh}修改了收货地址
        包裹{n}已从{zh_town}发往{zh_town}，预计{n}天
        支付网关响应超时
        支付网关连接中断
        库存不足，商品{hex}剩余{n}件"""),
    "japanese and thai": ("", """
        ユーザー{ja}がログインしました
        ユーザー{ja}がログアウトしました
        注文{n}を{ja}様に発送しました
        データベースへの接続に失敗しました（{n}回目）
        ส่งพัสดุหมายเลข{n}ไปยัง{th}เรียบร้อยแล้ว
        ไม่สามารถเชื่อมต่อฐานข้อมูลได้
        ล้างแคชเสร็จแล้ว{n}รายการ"""),
    "phrases": ("", """
        Parcel {n} left {place} for {place} by air
        Welcome mail sent to {person}
        Login refused for {alias} from {ip}
        Login refused for locked account {user} from {ip}
        action=move city={place} by="{person}" took={n}ms
        Opened "{alias}" in a new window
        {person} joined the meeting
        Index rebuilt in {n} ms"""),
}  # fmt: skip


def log_lines(style: str, count: int, seed: int = 0) -> tuple[list[str], list[int]]:
    """Return lines of one style, and the statement behind each. Frequencies fall with rank."""
    rng = random.Random(seed)
    prefix, text = (LOG_STYLES | AWKWARD_STYLES)[style]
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
