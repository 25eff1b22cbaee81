"""From fitted estimators to a bundle's manifest, graphs and reference cases."""
