"""The recipe of the shipped models: data, training, export, calibration and model cards."""
