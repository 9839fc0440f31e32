"""Forecast a series of returns from its last few values, beside two naive forecasts.

Usage: python examples/forecasting.py [FILE.csv [COLUMN]]

The column, by default the last, holds returns, oldest first. Without a file the series is generated, with
a pattern to find: small moves carry on and large ones are taken back. Real markets seldom have one, and
then the naive forecast wins.
"""

import sys

import numpy as np
import pandas as pd

from alnhdl import WisardRegressor

LAGS = 4


def generated_returns(count: int = 3000) -> pd.Series:
    returns = np.random.default_rng(0).normal(0, 0.01, count)
    for day in range(1, count):
        returns[day] += returns[day - 1] * (0.7 if abs(returns[day - 1]) < 0.01 else -0.6)
    return pd.Series(returns)


if sys.argv[1:]:
    table = pd.read_csv(sys.argv[1])
    returns = table[sys.argv[2] if sys.argv[2:] else table.columns[-1]].dropna()
else:
    returns = generated_returns()
before = pd.DataFrame({f"lag{lag}": returns.shift(lag) for lag in range(LAGS, 0, -1)}).iloc[LAGS:]
after = returns.iloc[LAGS:]
cut = int(0.75 * len(after))  # split by time: a shuffled split would train on the future
regressor = WisardRegressor(luts=300, effort="quick", random_state=0).fit(before.iloc[:cut], after.iloc[:cut])
forecasts = {
    "WiSARD": regressor.predict(before.iloc[cut:]),
    "the mean so far": after.iloc[:cut].mean(),
    "the last return": before["lag1"].iloc[cut:],
}
print(f"Root mean square error on the last {len(after) - cut:,} steps")
for name, forecast in forecasts.items():
    print(f"{name}: {np.sqrt(np.mean((after.iloc[cut:] - forecast) ** 2)):.5f}")
regressor.model_.save("forecast.aln")
print("Saved forecast.aln. Next: alnhdl sim forecast.aln")
