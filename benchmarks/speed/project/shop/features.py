"""The table that all three models learn from."""

import pandas as pd


def load():
    table = pd.read_csv("customers.csv", nrows=6500)
    churned = (table.pop("churn") == "Yes").astype(int)
    table["months_paid"] = table["total_charges"] / table["monthly_charges"]
    return table, churned
