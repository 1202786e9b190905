"""
A pipeline with a search
========================

Choosing the most significant of several settings is a look at the data, and has to be paid for.
``GridSearchCV`` chooses by held-out score, and its refit pays one trial for each candidate.
``MultiTestAggregator`` runs the same candidates on shared permutations, and pays only for as many
as are really different.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, train_test_split

from sk2st import MMDTest, MultiTestAggregator, make_pipeline, pool
from sk2st.plot import ScanDisplay

images, digits = load_digits(return_X_y=True)
X, Y, _, digits_of_y = train_test_split(images, digits, test_size=0.5, random_state=0)
Y = np.delete(Y, np.flatnonzero(digits_of_y == 3)[30:], axis=0)  # fewer threes

pipeline = make_pipeline(PCA(random_state=0), MMDTest(random_state=0))
grid = {"pca__n_components": [3, 20], "mmdtest__bandwidth": [5, 10, 20, 40]}

search = GridSearchCV(pipeline, grid, cv=2).fit(*pool(X, Y))
print(search.best_params_)
print(search.best_estimator_.summary())

# %%

scan = MultiTestAggregator(pipeline, grid, random_state=0).fit(X, Y)
print(scan.summary())
_, ax = plt.subplots(figsize=(12, 4), layout="constrained")
ScanDisplay.from_estimator(scan, ax=ax)
plt.show()
