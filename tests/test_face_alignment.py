"""Our adapter against the real library, with stand-in weights where it looks for its own."""

from pathlib import Path

import numpy as np
import pytest
import torch

from protocat.media.faces import FaceAlignment, face_from_points

pytest.importorskip("face_alignment", reason="needs the `landmarks` extra")


def with_stand_ins(folder, monkeypatch, sees_faces):
    from face_alignment import api
    from face_alignment.detection.sfd import sfd_detector

    torch.manual_seed(0)
    detector = {
        name: torch.zeros_like(values) for name, values in sfd_detector.s3fd().state_dict().items()
    }
    for name in (name for name in detector if name.endswith("conf.bias")):
        detector[name][0] = 9  # background
    if sees_faces:
        detector["conv7_2_mbox_conf.bias"][1] = 18  # the coarsest anchors
    (weights := folder / "hub/checkpoints").mkdir(parents=True)
    torch.save(detector, weights / Path(sfd_detector.models_urls["s3fd"]).name)
    torch.save(api.FAN(4).state_dict(), weights / Path(api.models_urls["2DFAN-4"]).name)
    monkeypatch.setenv("TORCH_HOME", str(folder))
    return FaceAlignment()


FRAME = np.random.default_rng(0).integers(256, size=(64, 80), dtype=np.uint8)


def test_each_of_the_librarys_faces_is_reported(tmp_path, monkeypatch):
    adapter = with_stand_ins(tmp_path, monkeypatch, sees_faces=True)
    faces = adapter.find(FRAME, [], 0)
    (batched,) = adapter.model.get_landmarks_from_batch(
        torch.tensor(FRAME).expand(1, 3, -1, -1).float()
    )
    assert len(faces) == len(batched) // 68 > 0
    np.testing.assert_allclose(
        faces, list(map(face_from_points, batched.reshape(-1, 68, 2))), atol=1e-3
    )


def test_frames_with_no_face_give_none(tmp_path, monkeypatch):
    assert with_stand_ins(tmp_path, monkeypatch, sees_faces=False).find(FRAME, [], 0) == []
