"""The algorithms: arrays in, arrays out. Images are RGB `uint8` and boxes are pixel `xyxy`."""
