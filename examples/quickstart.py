"""Do two months of orders differ, how surely, and in what?"""

import numpy as np
import pandas as pd

from sk2st import compare

rng = np.random.default_rng(0)


def orders(n):
    return pd.DataFrame(
        {
            "amount": rng.lognormal(3.5, 0.6, n).round(2),
            "age": rng.normal(42, 12, n).clip(18).round(),
            "items": 1 + rng.poisson(1.5, n),
            "channel": rng.choice(["web", "app", "shop"], n, p=[0.5, 0.3, 0.2]),
        }
    )


may, june = orders(4000), orders(4000)

# In June, prices rise by 15%, some ages go missing, and a new channel opens.
june["amount"] = (1.15 * june["amount"]).round(2)
june.loc[rng.random(4000) < 0.06, "age"] = None
june.loc[rng.random(4000) < 0.04, "channel"] = "phone"

report = compare(may, june, names=("May", "June"), random_state=0)
print(report)
report.plot().savefig("quickstart.png", dpi=80, bbox_inches="tight")
print("\nSaved quickstart.png")
