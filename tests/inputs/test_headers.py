import nibabel as nib
import numpy as np
import pytest

from bidsdecode.data.grayordinates import Mesh
from bidsdecode.inputs.images.volumes import read_header, read_volumes
from bidsdecode.inputs.tables.confounds import choose_confounds
from bidsdecode.inputs.tables.sheet import read_table

AFFINE = nib.affines.from_matvec(np.diag([-2.0, 2, 3]), [10, -20, 5])


@pytest.mark.parametrize("codes", [(4, 4), (1, 1), (0, 1), (3, 0)])
def test_a_map_has_the_codes_and_place_of_its_input(tmp_path, codes):
    image = nib.Nifti1Image(np.ones((3, 4, 5), "f4"), AFFINE)
    image.set_sform(AFFINE, codes[0])
    image.set_qform(AFFINE, codes[1])
    nib.save(image, tmp_path / "in.nii")
    nib.save(read_header(tmp_path / "in.nii").space().image(np.ones(60)), tmp_path / "map.nii")
    saved = nib.load(tmp_path / "map.nii")
    assert (saved.header["sform_code"], saved.header["qform_code"]) == codes
    np.testing.assert_allclose(saved.affine, AFFINE, atol=1e-5)


@pytest.mark.parametrize("name", ["a.nii.bz2", "a.NII.GZ", "a.NII"])
def test_any_compression_and_letter_case(tmp_path, name):
    values = np.random.default_rng(0).normal(size=(3, 4, 5, 6)).astype("f4")
    nib.save(nib.Nifti1Image(values, AFFINE), tmp_path / name)
    read = read_volumes([(tmp_path / name, 5), (tmp_path / name, 2)], np.arange(60))
    np.testing.assert_array_equal(read, values.reshape(60, 6, order="F").T[[5, 2]])


def test_a_saved_mesh_names_its_hemisphere():
    saved = Mesh(np.eye(3), np.array([[0, 1, 2]]), "R").image().to_bytes()
    points = nib.GiftiImage.from_bytes(saved).darrays[0]
    assert points.meta["AnatomicalStructurePrimary"] == "CortexRight"


def test_confounds_before_fmriprep_1_2(tmp_path):
    header = "X Y Z RotX RotY RotZ FramewiseDisplacement NonSteadyStateOutlier00 Cosine00 CSF"
    rows = ["1 2 3 4 5 6 n/a 1 7 8", "1 2 3 4 5 6 0.1 0 7 8", "1 2 3 4 5 6 2 0 7 8"]
    (tmp_path / "old.tsv").write_text("\n".join([header, *rows]).replace(" ", "\t"))
    chosen = choose_confounds(read_table(tmp_path / "old.tsv"), ("auto", "high_pass", "CSF"))
    assert chosen.values[1].tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert chosen.censored.tolist() == [True, False, True]
