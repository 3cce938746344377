"""Small synthetic competitions, and honest or leaky predictions for them."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax


def csv(frame, name="file.csv"):
    return name, frame.to_csv(index=False).encode()


class Toy:
    """The target depends on four hidden factors, and each honest model sees them through its own noise."""

    def __init__(self, task="binary", rows=400, seed=0, features=False):
        self.task, self.rows, self.with_features = task, rows, features
        self.metric = "rmse" if task == "regression" else "log_loss"
        self.classes = {"regression": [], "binary": ["no", "yes"], "multiclass": ["a", "b", "c"]}[task]
        random = np.random.default_rng(seed)
        self.x = random.normal(size=(2 * rows, 4))
        self.weights = random.normal(size=(4, 3)) if task == "multiclass" else np.array([1.2, -0.9, 0.7, 0.5])
        signal = self.x @ self.weights
        if task == "regression":
            self.labels = signal + random.normal(size=2 * rows)
        elif task == "binary":
            self.labels = np.array(self.classes)[(random.random(2 * rows) < expit(signal)).astype(int)]
        else:
            self.labels = np.array(self.classes)[(signal + random.gumbel(size=signal.shape)).argmax(axis=1)]
        self.ids = np.array([f"r{row:07d}" for row in range(2 * rows)])
        self.y, self.y_test = self.labels[:rows], self.labels[rows:]
        self.public = np.arange(rows) % 2 == 0

    def files(self, solution=False):
        """The multipart files that create the competition."""
        frame = pd.DataFrame({"id": self.ids})
        if self.with_features:
            frame[["x0", "x1", "x2", "x3"]] = self.x
        train, test = frame[: self.rows].assign(target=self.y), frame[self.rows :]
        files = {"train": csv(train, "train.csv"), "test": csv(test, "test.csv")}
        if solution:
            usage = np.where(self.public, "Public", "Private")
            files["solution"] = csv(test[["id"]].assign(target=self.y_test, Usage=usage), "solution.csv")
        return files

    def form(self, slug, **more):
        return {"slug": slug, "task": self.task, "metric": self.metric, "target_column": "target", **more}

    def arrays(self, seed, noise=0.7):
        """An honest model's out-of-fold and test predictions."""
        seen = self.x + noise * np.random.default_rng([seed, 1]).normal(size=self.x.shape)
        signal = seen @ self.weights / (1 + noise**2)
        link = {"regression": lambda s: s, "binary": expit, "multiclass": lambda s: softmax(s, axis=1)}[self.task]
        return link(signal)[: self.rows], link(signal)[self.rows :]

    def leaky_arrays(self, seed):
        """A model that has seen the training labels."""
        oof, test = self.arrays(seed)
        truth = self.y if self.task == "regression" else (self.y[:, None] == np.array(self.classes)).astype(float)
        return 0.4 * oof + 0.6 * (truth[:, 1] if self.task == "binary" else truth), test

    def frames(self, oof, test):
        columns = self.classes if self.task == "multiclass" else ["prediction"]
        parts = ((self.ids[: self.rows], oof), (self.ids[self.rows :], test))
        return [pd.DataFrame(values, columns=columns).assign(id=ids)[["id", *columns]] for ids, values in parts]

    def upload(self, oof, test):
        """The multipart files of a submission, with their rows shuffled."""
        oof, test = (frame.sample(frac=1, random_state=0) for frame in self.frames(oof, test))
        return {"oof": csv(oof, "oof.csv"), "test": csv(test, "test.csv")}

    def model(self, seed, noise=0.7):
        return self.upload(*self.arrays(seed, noise))
