"""The parts that only the `deep` preset runs: DINOv2's features, an FCOS-style head and DETR's proposals."""
