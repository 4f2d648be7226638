"""The real signals on which decompositions are compared."""

import numpy as np
import pywt
import scipy.io
import scipy.io.wavfile

import tm


def monitor_channels(folder):
    """Return two ECG leads and a pulse wave, of 82,500 samples each."""
    return scipy.io.loadmat(folder / "a103l.mat")["val"].astype(float)


def twelve_leads(folder):
    return np.load(folder / "ecg_ptb_12lead.npy").T.astype(float)


def co2_with_gaps(folder):
    return _table(folder / "co2.csv")[1]


def standard_signals(folder):
    """Return the ten signals on which the library was tuned."""
    holter, monitor = _table(folder / "ecg_mitbih100.csv"), monitor_channels(folder)
    return {
        "ECG, 1024": np.load(folder / "ecg_1024.npy"),
        "MIT-BIH 100, MLII": holter[0],
        "MIT-BIH 100, V5": holter[1],
        "PTB, lead II": twelve_leads(folder)[1],
        "a103l, ECG II": monitor[0, :4096],
        "a103l, ECG V": monitor[1, :4096],
        "a103l, pulse": monitor[2, :4096],
        "speech": scipy.io.wavfile.read(folder / "speech_seven.wav")[1][:4096].astype(float),
        "sunspots": _table(folder / "sunspots.csv")[1],
        "CO₂": tm.fill_gaps(co2_with_gaps(folder)),
    }


def other_signals(folder):
    """Return ten more: other leads, stretches and lengths, and other kinds of data."""
    monitor, leads = monitor_channels(folder), twelve_leads(folder)
    return {
        "PTB, aVL": leads[4],
        "PTB, V2, 2000": leads[7, 1000:3000],
        "a103l, ECG II, later": monitor[0, 40_000:42_500],
        "a103l, ECG V, noisy": monitor[1, 70_000:75_000],
        "a103l, pulse, later": monitor[2, 20_000:28_192],
        "El Niño": pywt.data.nino()[1],
        "photograph, a row": np.load(folder / "camera.npy")[300].astype(float),
        "aerial view, a row": pywt.data.aero()[100].astype(float),
        "staircase, 3 rows": pywt.data.ascent()[200:203].ravel().astype(float),
        "speech, a vowel": standard_signals(folder)["speech"][1500:2497],
    }


def _table(path):
    return np.genfromtxt(path, delimiter=",", skip_header=1).T
