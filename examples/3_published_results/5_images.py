"""
Comparing two images by their colour blocks
===========================================

Each 2 × 2 block of a colour image is a point in 12 dimensions, so two images are two samples. The
discrepancy shows the colours and textures that one has more of, wherever they are.
"""

import matplotlib.pyplot as plt

from sk2st import DiscrepancyLocalizer
from sk2st.datasets import image_blocks, make_image_pair
from sk2st.plot import DiscrepancyImageDisplay, DiscrepancyMapDisplay, DiscrepancyProfileDisplay

images = make_image_pair()

# %%
# Blocks of one image are not independent, so p-values would mean nothing. We turn them off and set
# both thresholds, which gives Cazals and Lhéritier's algorithm as published.

where = DiscrepancyLocalizer(
    n_graph_neighbors=10, min_discrepancy=0.3, min_persistence=0.3, n_resamples=0, random_state=0
).fit(*map(image_blocks, images))

figure, axes = plt.subplots(2, 3, figsize=(13, 6), layout="constrained")
for image, (left, middle, _) in zip(images, axes, strict=True):
    left.imshow(image)
    left.set_axis_off()
    DiscrepancyImageDisplay.from_estimator(where, image, ax=middle)
DiscrepancyMapDisplay.from_estimator(where, ax=axes[0, 2])
DiscrepancyProfileDisplay.from_estimator(where, ax=axes[1, 2])
plt.show()
