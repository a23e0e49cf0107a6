"""Group log lines by the statement that printed them, and notice a new kind.

python examples/log_lines.py logs.png
"""

import random
import sys

from streamgas import StreamClusterer
from streamgas.plot import save_plot

random.seed(0)


def line() -> str:
    user = random.choice(["alice", "bob", "carol", "dave", "erin", "frank"])
    host, number = f"10.0.{random.randrange(9)}.{random.randrange(255)}", random.randrange(9999)
    return random.choice(
        [
            f"session opened for user {user} from {host}",
            f"session closed for user {user} from {host}",
            f"GET /orders/{number} answered in {number % 90} ms",
            f"cache evicted {number} entries",
            f"{user} changed the password",
        ]
    )


model = StreamClusterer(metric="edit").partial_fit([line() for _ in range(5000)])
for cluster in model.recluster().clusters:
    print(f"{cluster['share']:4.0%}  {cluster['template']}")

model.partial_fit(
    [f"disk sda{number} is failing: {number * 7} bad sectors" for number in range(40)]
)
for event in model.recluster().events:
    print(event["type"], [cluster["template"] for cluster in event["clusters"]])
save_plot(model.graph_, sys.argv[1])
