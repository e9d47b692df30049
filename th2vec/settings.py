"""The settings of the five models. All start with `th2vec_`, and each model has its defaults."""

from pathlib import Path
from typing import Literal, get_args

from utils.commands.model_choice import ModelChoice
from utils.config import Settings, UserPath, fixed, live, local
from utils.train.settings import LearnerSettings, TaskSettings, TrainSettings

Model = Literal["direct_premiser", "retriever", "autoencoder", "premiser", "generator"]
MODELS: tuple[str, ...] = get_args(Model)
BUNDLED = Path(__file__).with_name("data") / "core.tar.zst"
SHIPPED = BUNDLED.with_name("retriever.bundle")

_MODEL = f"What `th2vec_train` trains: {', '.join(MODELS[:-1])} or {MODELS[-1]}."
HEADS = 4


def _prefixes_of_others(model: str) -> tuple[str, ...]:
    """Returns the prefixes of the keys that `model` skips, so that one config serves all models."""
    decoder = () if model in ("autoencoder", "generator") else ("decoder",)
    return tuple(f"th2vec_{other}_" for other in MODELS + decoder if other != model)


class HolStepSettings(Settings):
    """Where th2vec's data is, how it is split and how long a formula may be."""

    dataset_dir: UserPath | None = local(
        None, "A folder or an archive in HolStep's format; by default HOL Light's core."
    )
    cache_dir: UserPath | None = local(None, "Tokenized data; by default RUN_DIR/th2vec_cache.")
    validation_share: float = fixed(
        0.1, "The share of the train files held out; 0 for none.", ge=0, lt=1
    )
    max_validation_examples: int = fixed(20_000, "Caps validation, by a fixed sample.", ge=1)
    max_tokens: int = fixed(1024, "A longer formula is cut short.", ge=1, le=2**16)


class EncoderSettings(Settings):
    """The kind and size of the network that turns a formula into a vector."""

    encoder: Literal["tree", "cnn", "transformer"] = fixed("tree", "tree, cnn or transformer.")
    hidden_size: int = fixed(
        128, f"The encoder's width, a multiple of {HEADS}.", ge=4, le=8192, multiple_of=HEADS
    )
    layers: int = fixed(1, "Residual blocks after the encoder's first layer.", ge=0, le=64)
    dropout: float = fixed(0.1, "The share of tree features or tokens dropped.", ge=0, lt=1)
    vocabulary_size: int = fixed(2048, "The most tokens that a model knows.", ge=3, le=2**20)
    feature_count: int = fixed(2**15, "The most features for the tree encoder.", ge=1, le=2**24)


class DecoderSettings(Settings):
    """The size of the network that generates formulas, and how much it generates."""

    decoder_design: Literal["tree", "plain"] = fixed(
        "tree", "tree knows each token's parent, and copies; plain is an LSTM.", formerly="plain"
    )
    decoder_size: int = fixed(192, "The width of the LSTM that writes formulas.", ge=1, le=8192)
    decoder_tokens: int = fixed(64, "Longer formulas are left out.", ge=1, le=4096)
    decoder_dropout: float = fixed(0.0, "Of the LSTM's inputs and outputs.", ge=0, lt=1)
    decoder_temperature: float = live(
        1.0, "Of the samples that are scored or printed; 0 is greedy.", ge=0, le=100
    )
    decoder_samples: int = live(1000, "Formulas written in each evaluation.", ge=1, le=2**20)


class Th2vecSettings(TaskSettings):
    """The settings that all five models have."""

    model: Model = fixed("direct_premiser", _MODEL)
    data: HolStepSettings = HolStepSettings()
    shape: EncoderSettings = EncoderSettings()
    train: TrainSettings = TrainSettings(learning_rate=0.003, batch_size=128)
    learner: LearnerSettings = LearnerSettings(patience=5, histogram_interval=0)

    @property
    def source(self) -> Path:
        return self.data.dataset_dir or BUNDLED

    @property
    def cache(self) -> Path:
        return self.data.cache_dir or self.run.run_dir / "th2vec_cache"


class DirectPremiserSettings(Th2vecSettings):
    """The defaults of the model that classifies steps end to end."""

    neighbours = _prefixes_of_others("direct_premiser")

    shape: EncoderSettings = EncoderSettings(feature_count=2**17)
    train: TrainSettings = TrainSettings(learning_rate=0.003, batch_size=512)


class RetrieverSettings(Th2vecSettings):
    """The settings of the model that ranks lemmas for a goal."""

    neighbours = _prefixes_of_others("retriever")

    model: Model = fixed("retriever", _MODEL)
    shape: EncoderSettings = EncoderSettings(layers=0, dropout=0.3)
    train: TrainSettings = TrainSettings(learning_rate=0.005, batch_size=256)
    retriever_common: int = fixed(
        50, "How many of the lemmas most used in train are left out of retrieval.", ge=0
    )
    retriever_routine: bool = fixed(
        True, "Whether the lemmas that a decision procedure always brings along count as used."
    )
    retriever_negatives: int = live(
        1024, "Lemmas drawn for a batch, beside those that its goals use.", ge=0
    )
    retriever_blend_share: float = fixed(
        0.1, "The share of the train files kept from the towers to fit the blend on.", ge=0, lt=1
    )


class GenerativeSettings(Th2vecSettings):
    """The settings of the two models that have a decoder."""

    decoder: DecoderSettings = DecoderSettings()


class AutoencoderSettings(GenerativeSettings):
    """The settings of the variational autoencoder."""

    neighbours = _prefixes_of_others("autoencoder")

    model: Model = fixed("autoencoder", _MODEL)
    autoencoder_order_size: int = fixed(
        128, "The part of the code that holds the tokens' order.", formerly=0, ge=0, le=8192
    )
    autoencoder_kl_coeff: float = live(0.05, "The weight of the divergence from the prior.", ge=0)
    autoencoder_free_nats: float = live(
        512.0,
        "A code's divergence costs nothing up to this, so the decoder learns to read it.",
        ge=0,
    )


class PremiserSettings(Th2vecSettings):
    """The settings of the model that classifies steps on a frozen embedder."""

    neighbours = _prefixes_of_others("premiser")

    model: Model = fixed("premiser", _MODEL)
    train: TrainSettings = TrainSettings(learning_rate=0.003, batch_size=512)
    premiser_embedder_load_dir: UserPath | None = local(
        None, "An autoencoder's run, checkpoint or bundle; by default RUN_DIR/th2vec_autoencoder."
    )


class GeneratorSettings(GenerativeSettings):
    """The settings of the adversarial generator of formulas."""

    neighbours = _prefixes_of_others("generator")

    model: Model = fixed("generator", _MODEL)
    generator_adversarial_coeff: float = live(
        0.0, "The weight of fooling the discriminator, beside imitating the data.", ge=0
    )
    generator_sample_share: float = live(
        0.25, "Formulas written in a step, as a share of the batch; 0 only imitates.", ge=0, le=1
    )


SETTINGS: dict[str, type[Th2vecSettings]] = {
    settings().model: settings
    for settings in (
        DirectPremiserSettings,
        RetrieverSettings,
        AutoencoderSettings,
        PremiserSettings,
        GeneratorSettings,
    )
}


def task_of(model: str) -> str:
    """Returns the model's Task as `MODULE:CLASS`, the form that `--task` takes."""
    return f"th2vec.tasks.{model}:{model.title().replace('_', '')}"


CHOICE = ModelChoice("th2vec", "th2vec", SETTINGS, task_of, {"retriever": SHIPPED})
