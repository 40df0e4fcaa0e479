"""Devices hold their owners' samples, from LEAF's files, tables, arrays and Datasets."""

import numpy as np
import pandas as pd
import pytest
import torch
from owned_data import SIZES, base, leaf_file, npz, wards
from support import PLAIN, mistakes, run, scenario

import fedtempo
from fedtempo.core.readers import Context
from fedtempo.des.run import Run
from fedtempo.learning.data.sets import DATA_SETS
from fedtempo.scenarios.resolving.builder import make_trainer

X, Y, OWNERS = wards()
LABELS = (Y[:, 0] > 900).astype(int)
PHONE = {key: value for key, value in PLAIN["devices"]["phones"].items() if key not in ("count", "samples")}


def data_set(section, **more):
    return DATA_SETS.read(section | more, Context())


@pytest.fixture
def study(tmp_path):
    """Nothing is held out, and each sample's first input is its row."""
    inputs = np.column_stack([np.arange(len(X)), X])
    data = npz(tmp_path, x=inputs, y=LABELS, ward=OWNERS) | {"owner": "ward", "test_share": 0, "normalize": False}
    return base(data, optimizer={"name": "sgd", "lr": 0.001})


def holders(*changes):
    """Return the owners of the samples that each device trains on."""
    loaded = scenario(*changes)
    this_run = Run(loaded)
    rows = make_trainer(loaded, this_run).train_data.stored[:, 0].long().numpy()
    assert len(set(rows)) == len(rows)
    return [OWNERS[part].tolist() for part in np.split(rows, np.cumsum(this_run.system.fleet.samples)[:-1])]


@pytest.mark.parametrize(
    ("devices", "owners"),
    [
        ({"phones": {}}, ["east", "north", "west"]),
        ({"phones": {"count": 2}}, ["east", "north"]),
        ({"phones": {"count": 2, "names": ["west", "east"]}}, ["west", "east"]),
        ({"phones": {"count": 3, "names": ["p10", "p2", "p1"]}}, ["west", "north", "east"]),
        ({"phones": {"count": 2}, "east": {}}, ["north", "west", "east"]),
        ({"north": {}}, ["north"]),
    ],
)
def test_each_device_holds_all_of_its_owners_samples(devices, owners, study):
    changes = {"devices": {name: PHONE | group for name, group in devices.items()}}
    assert holders(study, changes) == [[owner] * SIZES[owner] for owner in owners]
    result = run(study, changes)
    assert result.devices["owner"].tolist() == owners
    assert result.summary["unused_owners"] == 3 - len(owners)
    assert result.summary["duration_s"] == 3 * 2 * max(SIZES[owner] for owner in owners)
    assert "accuracy" not in result.summary and "train_loss" in result.summary


def test_fewer_samples_are_the_owners_own_and_mixing_keeps_the_sizes(study):
    assert holders(study, {"devices.phones.samples": 4}) == [["east"] * 4, ["north"] * 4, ["west"] * 4]
    mixed = holders(study, {"learning.partition": "iid"})
    assert list(map(len, mixed)) == [5, 11, 23] and len(set(mixed[2])) == 3


@pytest.mark.parametrize(
    ("changes", "key", "cause"),
    [
        ({"devices.phones.count": 4}, "devices.phones.count", "has 3 owners"),
        ({"devices.phones.count": 4, "learning.partition": "iid"}, "devices.phones.count", "give `samples`"),
        ({"devices.phones.samples": 6}, "devices.phones.samples", "`east`, who has 5"),
        ({"devices.phones.count": 2, "devices.phones.names": ["west", "eats"]}, "devices.phones.names", "`east`?"),
        ({"devices.phones.count": 2, "devices.phones.names": ["West", "East"]}, "devices.phones.names", "`west`?"),
        ({"devices.phones.names": ["east"], "devices.east": PHONE}, "devices.east", "another group"),
        ({"learning.data.owner": "wards"}, "learning.data.owner", "`ward`?"),
        ({"learning.data.path": "nowhere.npz"}, "learning.data.path", "cannot read"),
        ({"learning.target": 0.5}, "learning.data", "no test samples"),
        ({"learning.data.owner": None}, "devices.phones.samples", "missing"),
        (
            {"learning.data": "digits", "learning.partition": "natural", "devices.phones.samples": 3},
            "learning.partition",
            "names no owners",
        ),
    ],
)
def test_what_cannot_be_paired_is_refused(changes, key, cause, study):
    found = mistakes(study, changes)
    assert list(found) == [key] and cause in found[key]


def test_timing_runs_sweeps_and_saved_scenarios_follow_the_data(study, tmp_path):
    timed = fedtempo.run(scenario(study), learning=False)
    assert timed.devices["held_samples"].tolist() == [5, 11, 23]
    for saved in (timed.save(tmp_path / "timed"), run(study).save(tmp_path / "trained")):
        assert fedtempo.run(saved / "scenario.yaml").summary["duration_s"] == 6 * 23
        fewer = fedtempo.load(saved / "scenario.yaml", {"devices.phones.count": 2})
        assert fedtempo.run(fewer).summary["duration_s"] == 6 * 11
    swept = fedtempo.sweep(scenario(study), {"devices.phones.count": [1, 2, 3]}, learning=False, jobs=1)
    assert swept.runs["duration_s"].tolist() == [6 * 5, 6 * 11, 6 * 23]


def test_runs_with_other_owners_of_the_same_size_do_not_share_a_training(study):
    changes = {"draws": "by-place", "devices.phones.samples": 4, "devices.phones.names": ["east"]}
    swept = fedtempo.sweep(scenario(study, changes), {"devices.phones.names": [["east"], ["west"]]}, jobs=1)
    assert swept.runs["train_loss"].nunique() == 2


def test_a_game_asks_for_no_more_than_an_owner_has():
    changes = {"learning.data": "synthetic", "devices.clients.samples": None, "game.reward": 1e6}
    loaded = fedtempo.load("sfl-digits", changes)
    owned = np.bincount(loaded.learning.data.samples()[0].owners)[:5]
    assert fedtempo.solve(loaded)["contributed_samples"] == owned.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_each_owners_share_is_held_out(seed, tmp_path):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 40, 30)
    owners = rng.permutation(np.repeat(np.arange(30), sizes))
    rows = np.arange(len(owners))
    train, test = data_set(npz(tmp_path, x=rows[:, None], y=rows % 2, owner=owners)).samples()
    assert np.bincount(test.owners, minlength=30).tolist() == (sizes // 5).tolist()
    assert sorted([*train.inputs[:, 0], *test.inputs[:, 0]]) == rows.tolist()
    assert all((owners[part.inputs[:, 0]] == part.owners).all() for part in (train, test))


def triples():
    return list(zip(torch.tensor(X), np.array(["no", "yes"])[LABELS], OWNERS, strict=True))


def by_owner():
    return {ward: list(zip(X[ward == OWNERS], LABELS[ward == OWNERS], strict=True)) for ward in SIZES}


def table(folder, name="rows.csv", **options):
    frame = pd.DataFrame(X, columns=["a", "b (cm)", "c"]).assign(Ward=OWNERS, outcome=2 * LABELS - 1)
    frame.to_parquet(folder / name) if name.endswith("parquet") else frame.to_csv(folder / name, **options)
    return {"name": "table", "path": str(folder / name), "target": "outcome", "owner": "ward"}


@pytest.mark.parametrize(
    "source",
    [
        lambda folder: npz(folder, x=X, y=np.eye(2)[LABELS], owners=OWNERS.astype("S")),
        lambda folder: table(folder),
        lambda folder: table(folder, sep=";", decimal=",", index=False),
        lambda folder: table(folder, "rows.parquet"),
        lambda folder: (
            table(folder, "rows.data.gz", sep=" ", header=False) | {"columns": ["-", *"abc", "ward", "outcome"]}
        ),
        lambda folder: leaf_file(folder / "all.json", {w: (X[w == OWNERS], LABELS[w == OWNERS] * 1.0) for w in SIZES}),
        lambda _: {"name": triples},
        lambda _: {"name": by_owner},
    ],
    ids=["one-hot npz", "csv of signs", "semicolons", "parquet", "no header", "leaf", "triples of text", "mapping"],
)
def test_every_source_gives_the_same_owners_and_classes(source, tmp_path):
    data = data_set(source(tmp_path), test_share=0)
    train, _ = data.classified()
    assert data.classes == 2 and sorted(data.owners.names) == sorted(SIZES)
    for index, owner in enumerate(data.owners.names):
        assert train.inputs[data.owners.of_train == index].tolist() == X[owner == OWNERS].tolist()
        assert train.labels[data.owners.of_train == index].tolist() == LABELS[owner == OWNERS].tolist()


def test_a_users_dataset_is_read_once_a_scenario():
    calls = []
    run(base(lambda: calls.append(1) or triples()))
    assert len(calls) == 1


def test_a_table_with_categories_and_a_test_file(tmp_path):
    (tmp_path / "a.csv").write_text("id,sex,age,owner,fate\nx1,m,30,007,well\nx2,f,40,7,ill\n")
    (tmp_path / "b.csv").write_text("Fate,age,sex\ngone,50,d\n")
    section = {"name": "table", "path": str(tmp_path / "a.csv"), "test": str(tmp_path / "b.csv"), "target": "fate"}
    data = data_set(section, ignore="id")
    train, test = data.classified()
    assert (train.inputs.tolist(), test.inputs.tolist()) == ([[0, 0, 1, 30], [0, 1, 0, 40]], [[1, 0, 0, 50]])
    assert (train.labels.tolist(), test.labels.tolist(), data.class_names) == ([2, 1], [0], ["gone", "ill", "well"])
    assert data.owners.names == ["007", "7"] and data.columns_read()[tmp_path / "a.csv"].ignored == ["id"]
    assert data_set(section, inputs=["age"]).samples()[0].inputs.tolist() == [[30], [40]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,y\n1,0\n,1\n3,1\n", "line 3, `a`: the value is missing"),
        ("a,y\n1,0\nNA,1\nNA,1\nNA,0\n", "line 3, `a`: the value `NA` is not a number"),
        ("a,y\n1,0\n2,1\n>9,1\n", "line 4, `a`: the value `>9` is not a number"),
        ("a;y\n1.500;0\n2;1\n", "line 2, `a`: `1.500` may hold a decimal mark"),
        ("a,y\n" + "".join(f"p{row},{row % 2}\n" for row in range(30)), "add it to `ignore`"),
        ("a,y\n3 kg,0\n4.5 kg,1\n", "line 2, `a`: `3 kg` would count as a category"),
        ("a,y\n$3,0\n$4,1\n", "move the unit"),
        ("owner,a,y\nnorth,1,0\nNorth,2,1\n", "line 3, `owner`: `North` is also written as `north`"),
        ("owner,a,y\nu,1,0\nv,2,1\nTotal,3,1\n", "line 4, `owner`: `Total` looks like a sum"),
        ("a,y\n1,caf\xe9\n2,cafe\u0301\n3,tea\n", "is also written as"),
        ("a,a,y\n1,2,0\n", "two columns named `a`"),
        ("a,z\n1,0\n", "has no column `y`"),
        ("owner,y\nu,0\nv,1\n", "no column to predict from"),
    ],
)
def test_a_bad_table_is_explained(text, cause, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    (found,) = mistakes(base({"name": "table", "path": str(tmp_path / "t.csv"), "target": "y"})).values()
    assert cause in found


def two_tables(folder, train, test):
    (folder / "a.csv").write_text(train)
    (folder / "b.csv").write_text(test)
    return {"name": "table", "path": str(folder / "a.csv"), "test": str(folder / "b.csv"), "target": "y"}


def test_an_owner_is_the_same_with_a_decimal_point(tmp_path):
    section = two_tables(tmp_path, "owner,a,y\n1,1,0\n10,2,1\n1.0,3,1\n", "owner,a,y\n10.0,1,0\n1.0,2,1\n2.0,1,1\n")
    owners = data_set(section).owners
    assert (owners.names, owners.of_train.tolist(), owners.of_test.tolist()) == (["1", "10"], [0, 1, 0], [1, 0, -1])
    versions = "owner,a,y\n1.0,1,0\n1.1,2,1\n"
    assert data_set(two_tables(tmp_path, versions, versions)).owners.names == ["1.0", "1.1"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("North,5GHz,0", "`owner`: `North` is written as `north`"),
        ("7,5GHz,0", "`owner`: `7` is written as `007`"),
        ("north,5ghz,0", "`band`: `5ghz` is written as `5GHz`"),
    ],
)
def test_a_test_file_with_another_spelling_is_refused(row, cause, tmp_path):
    section = two_tables(tmp_path, "owner,band,y\nnorth,5GHz,0\n007,6GHz,1\n", f"owner,band,y\n{row}\n")
    (found,) = mistakes(base(section)).values()
    assert f"b.csv, line 2, {cause}" in found


def test_an_index_that_pandas_saved_twice_is_no_input(tmp_path):
    path = tmp_path / "t.csv"
    pd.DataFrame({"a": [5, 7], "y": [0, 1]}).to_csv(path)
    pd.read_csv(path).to_csv(path)
    data = data_set({"name": "table", "path": str(path), "target": "y", "test_share": 0})
    assert data.samples()[0].inputs.tolist() == [[5], [7]]
    assert data.columns_read()[path].ignored == ["Unnamed: 0"]


def test_leafs_folders_in_the_order_of_their_files(tmp_path):
    def images(count, label):
        return np.full((count, 16), label / 4), [label] * count

    root = tmp_path / "femnist" / "data"
    leaf_file(root / "all_data" / "all_data_0.json", {"ignored": images(1, 0)})
    leaf_file(root / "train" / "all_data_10_train_9.json", {"f01": images(2, 2), "f09": images(1, 0), "f0": ([], [])})
    leaf_file(root / "train" / "all_data_2_train_9.json", {"f09": images(3, 0), "f05": images(5, 1)})
    leaf_file(root / "test" / "all_data_2_test_9.json", {"f05": images(2, 1), "unseen": images(1, 3)})
    (root / "train" / "._all_data_2_train_9.json").write_bytes(b"\0")
    for path in (root, root.parent):
        result = run(base({"name": "leaf", "path": str(path), "shape": [1, 4, 4]}, model="lenet"))
        shown = result.devices[["owner", "held_samples", "test_samples"]].to_numpy().tolist()
        assert shown == [["f09", 4, 0], ["f05", 5, 2], ["f01", 2, 0]]
        assert result.model(torch.zeros(1, 1, 4, 4, dtype=torch.float64)).shape == (1, 4)


def test_shakespeares_format_is_learned_as_characters(tmp_path):
    def windows(text):
        return [text[at : at + 3] for at in range(len(text) - 3)], list(text[3:])

    roles = {"LEAR": windows("~" + "abc " * 8), "FOOL": windows("bc a" * 5 + "bcz")}
    section = leaf_file(tmp_path / "all_data.json", roles, hierarchies=["KING_LEAR"] * 2)
    data = data_set(section)
    _, test = data.samples()
    assert data.class_names == list(" abcz~")
    assert "".join(data.class_names[label] for label in test.labels) == "c abc " + "abcz"
    model = {"name": "lstm", "hidden": 8, "layers": 1}
    changes = base(section, model=model, optimizer={"name": "adam", "lr": 0.05}) | {"workload": {"batch": 4}}
    assert run(changes, {"protocol.rounds": 4}).summary["accuracy"] == 0.9  # all but the `z`
    assert "use `lstm`" in mistakes(base(section))["learning.model"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"users": ["u"], "user_data": {"u": {"x": [[1], [2]], "y": [0]}}}', "`x` has 2 samples, and `y` 1"),
        ('{"users": ["u"], "user_data": {"u": {"x": [[1], [2, 3]], "y": [0, 1]}}}', "differ in length"),
        ('{"users": ["u"], "user_data": {"u": {"x": [[1], [null]], "y": [0, 1]}}}', "neither numbers nor"),
        ('{"users": ["u"], "user_data": {"u": {"x": [["1", "Mon", "hi"]], "y": [0]}}}', "Dataset of your own"),
        ('{"users": ["u"], "user_data": {"u": {"x": ["000001.jpg"], "y": [0]}}}', "Dataset of your own"),
        ('{"users": ["u", "v"], "user_data": {"u": {"x": [[1]], "y": [0]}}}', "user `v`"),
        ('{"users": [], "user_data": {}}', "no samples"),
        ("[1, 2]", "not in LEAF's format"),
        ('{"users": ["u"', "cannot read"),
    ],
)
def test_a_bad_leaf_file_is_explained(text, cause, tmp_path):
    (tmp_path / "a.json").write_text(text)
    (found,) = mistakes(base({"name": "leaf", "path": str(tmp_path)})).values()
    assert cause in found


def test_the_synthetic_data_follows_its_recipe():
    train, test = data_set({"name": "synthetic", "owners": 400, "beta": 2}).samples()
    sizes = np.bincount(train.owners) + np.bincount(test.owners)
    assert (np.bincount(train.owners) == (0.9 * sizes).astype(int)).all() and sizes.min() >= 50
    assert np.log(np.percentile(sizes - 50, [50, 84.1])) == pytest.approx([4, 6], abs=0.4)
    centres = pd.DataFrame(train.inputs).groupby(train.owners).mean().to_numpy()
    np.testing.assert_allclose((train.inputs - centres[train.owners]).var(0), np.arange(1, 61) ** -1.2, rtol=0.03)
    assert (centres.mean(1).std(), centres.std(1).mean()) == pytest.approx((2, 1), rel=0.1)
    fewer, _ = data_set({"name": "synthetic", "owners": 2, "beta": 2, "alpha": 0}).samples()
    assert np.array_equal(fewer.labels, train.labels[train.owners < 2])


def test_fedavg_learns_the_synthetic_data_with_natural_owners():
    result = fedtempo.run(fedtempo.load("fedavg-synthetic", {"learning.stop_at_target": True}))
    _, test = result.scenario.learning.data.samples()
    assert result.summary["target_reached"]
    assert result.summary["accuracy"] > np.bincount(test.labels).max() / len(test.labels) + 0.15
    right = result.model(torch.tensor(test.inputs).float()).argmax(1).numpy() == test.labels
    np.testing.assert_allclose(result.devices["accuracy"], pd.Series(right).groupby(test.owners).mean())
