"""From raw predictions to detections: non-maximum suppression and calibration."""
