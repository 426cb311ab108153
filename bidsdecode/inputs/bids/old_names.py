"""Today's names for the files and confounds that fMRIPrep wrote before version 1.2."""

import re

_SPACE = r"(?P<space>_space-[^_.]+|)"
_FILES = {
    rf"_bold{_SPACE}_variant-(?P<desc>[^_]+)_preproc\.": r"\g<space>_desc-\g<desc>_bold.",
    rf"_(?P<kind>bold|T1w){_SPACE}_preproc\.": r"\g<space>_desc-preproc_\g<kind>.",
    rf"_(bold|T1w){_SPACE}_brainmask\.": r"\g<space>_desc-brain_mask.",
    rf"_(bold|T1w){_SPACE}_label-aparcaseg_roi\.": r"\g<space>_desc-aparcaseg_dseg.",
    rf"_bold{_SPACE}\.(?P<side>[LR])\.func\.": r"_hemi-\g<side>\g<space>_bold.func.",
    r"_T1w_midthickness\.(?P<side>[LR])\.": r"_hemi-\g<side>_midthickness.",
    r"_bold_confounds\.": "_desc-confounds_timeseries.",
}
_COLUMNS = {
    "X": "trans_x",
    "Y": "trans_y",
    "Z": "trans_z",
    "RotX": "rot_x",
    "RotY": "rot_y",
    "RotZ": "rot_z",
    "CSF": "csf",
    "WhiteMatter": "white_matter",
    "GlobalSignal": "global_signal",
    "FramewiseDisplacement": "framewise_displacement",
    "stdDVARS": "std_dvars",
    "Cosine": "cosine",
    "aCompCor": "a_comp_cor_",
    "tCompCor": "t_comp_cor_",
    "AROMAAggrComp": "aroma_motion_",
    "NonSteadyStateOutlier": "non_steady_state_outlier",
}


def todays_file_name(name: str) -> str:
    for old, new in _FILES.items():
        name = re.sub(old, new, name)
    return name


def todays_column_name(name: str) -> str:
    stem = name.rstrip("0123456789")
    return _COLUMNS.get(stem, stem) + name.removeprefix(stem)
