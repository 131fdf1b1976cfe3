"""The training loop, with its optimizer, progress reporting and bfloat16 support."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from regard._core.console import log
from regard._core.errors import InputError, Option
from regard._networks.base import Network, TrainingSettings
from regard._networks.transformer import Encoder
from regard._training.checkpoint import Checkpoint, TrainingState, copy_weights
from regard._training.forward import compute_batch_loss
from regard._training.items import TrainingItem, make_shuffled_batches

SECONDS_BETWEEN_CHECKPOINTS = 60.0


@dataclass(frozen=True)
class TrainingHistory:
    scores: tuple[float, ...]
    """The validation score after each epoch."""
    best_epoch: int
    """The 1-based epoch whose weights were kept."""
    seconds: float


def select_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def fit_network(
    network: Network,
    get_epoch_items: Callable[[int], Sequence[TrainingItem]],
    validate: Callable[[Network], float] | None,
    settings: TrainingSettings,
    *,
    seed: int,
    checkpoint: Checkpoint | None = None,
    last_epoch: int | None = None,
    keep_last: bool = False,
) -> TrainingHistory:
    """Train `network`, and leave it on the CPU with the weights of the best epoch.

    Every step is seeded by its index, so a resumed run yields the same weights as an uninterrupted
    one.

    Args:
        network: The network, which is modified in place.
        get_epoch_items: Returns the training items for a 0-based epoch.
        validate: Scores the network after each epoch, for early stopping. If it is None, the last
            epoch is kept.
        settings: The hyperparameters.
        seed: The seed of shuffling and dropout.
        checkpoint: Where the state is saved periodically and on Ctrl-C, and restored from.
        last_epoch: Stop after this epoch, but keep the learning rate schedule of `settings.epochs`.
        keep_last: Keep the final averaged weights instead of those of the best epoch.

    Raises:
        InputError: The optimizer is unknown, or the loss is not finite.
    """
    trainer = _Trainer(network.to(select_device()), settings, seed, checkpoint)
    state = trainer.state
    with _defer_interrupt(checkpoint is not None) as interrupted, torch.random.fork_rng():
        trainer.train(get_epoch_items, validate, interrupted, last_epoch or settings.epochs)
    copy_weights(state.average if keep_last else state.best, state.weights)
    network.cpu().eval()
    best_epoch = len(state.scores) if keep_last else int(np.argmax(state.scores)) + 1
    return TrainingHistory(tuple(state.scores), best_epoch, state.seconds)


class _Trainer:
    def __init__(
        self, network: Network, settings: TrainingSettings, seed: int, checkpoint: Checkpoint | None
    ) -> None:
        self.network, self.settings = network, settings
        self.seed, self.checkpoint = seed, checkpoint
        self.optimizer = _create_optimizer(network, settings)
        weights: dict[str, Tensor] = {
            name: weight for name, weight in network.named_parameters() if weight.requires_grad
        }
        self.state = TrainingState(weights, _clone_weights(weights) if settings.averaging else {})
        if checkpoint and checkpoint.restore(self.state, self.optimizer):
            epoch, step = len(self.state.scores) + 1, self.state.step
            log.info("Resuming from %s: epoch %d, step %d.", checkpoint.path, epoch, step)
        self._saved_at = time.monotonic()

    def train(
        self,
        get_epoch_items: Callable[[int], Sequence[TrainingItem]],
        validate: Callable[[Network], float] | None,
        interrupted: threading.Event,
        last_epoch: int,
    ) -> None:
        state, settings = self.state, self.settings
        while not self._is_finished(last_epoch):
            epoch = len(state.scores)
            rng = np.random.default_rng([self.seed, epoch])
            items = get_epoch_items(epoch)
            batches = make_shuffled_batches(items, settings.batch_size, settings.sort_pool, rng)
            seeds = rng.integers(2**31, size=len(batches)).tolist()
            step_count = len(batches)
            with closing(
                _ProgressReporter(settings.epochs * step_count, epoch * step_count + state.step)
            ) as progress:
                while state.step < step_count:
                    torch.manual_seed(seeds[state.step])
                    loss = self._run_step(
                        batches[state.step], epoch * step_count + state.step, step_count
                    )
                    progress.advance(f"Epoch {epoch + 1} of {settings.epochs}, loss {loss:.3f}")
                    self._save_if_due(interrupted)
            self._end_epoch(validate)
            self._save_if_due(interrupted)

    def _is_finished(self, last_epoch: int) -> bool:
        scores, settings = self.state.scores, self.settings
        epochs_since_best = len(scores) - 1 - int(np.argmax(scores)) if scores else 0
        return len(scores) >= last_epoch or epochs_since_best >= settings.patience

    def _run_step(self, batch: Sequence[TrainingItem], global_step: int, step_count: int) -> float:
        state, settings, start_time = self.state, self.settings, time.monotonic()
        self.network.train()
        _set_learning_rates(
            self.optimizer, settings.warmup, (global_step + 0.5) / (settings.epochs * step_count)
        )
        loss = compute_batch_loss(self.network, batch, settings)
        if not loss.isfinite():
            raise InputError(
                t"Training diverged in epoch {len(state.scores) + 1}: the loss is not a number. "
                t"Lower learning_rate or encoder_rate with {Option('settings')}."
            )
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(state.weights.values(), settings.clip, foreach=True)
        self.optimizer.step()
        for name, average in state.average.items():
            horizon = max(1.0, min(global_step + 1, settings.averaging * step_count))
            average.lerp_(state.weights[name].detach(), 1 / horizon)
        state.step += 1
        state.seconds += time.monotonic() - start_time
        return loss.item()

    def _end_epoch(self, validate: Callable[[Network], float] | None) -> None:
        state = self.state
        unaveraged_weights = _clone_weights(state.weights) if state.average else {}
        copy_weights(state.average, state.weights)
        score = validate(self.network) if validate else float(len(state.scores))
        is_best = not state.scores or score > max(state.scores)
        if is_best:
            state.best = _clone_weights(state.weights)
        copy_weights(unaveraged_weights, state.weights)
        state.scores.append(score)
        state.step = 0
        if validate:
            suffix = " (best so far)" if is_best else ""
            log.info("Epoch %d: validation score %.1f%s", len(state.scores), 100 * score, suffix)

    def _save_if_due(self, interrupted: threading.Event) -> None:
        if self.checkpoint is None:
            return
        should_stop = interrupted.is_set()
        if should_stop or time.monotonic() - self._saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
            self.checkpoint.save(self.state, self.optimizer)
            self._saved_at = time.monotonic()
        if should_stop:
            log.info("Progress is saved. Run the same command again to resume.")
            raise KeyboardInterrupt


def _clone_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().clone() for name, tensor in weights.items()}


@contextmanager
def _defer_interrupt(enabled: bool) -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into an event, so that the step can finish. A second one raises."""
    interrupted = threading.Event()
    has_default_handler = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not (
        enabled and has_default_handler and threading.current_thread() is threading.main_thread()
    ):
        yield interrupted
        return

    def handle_interrupt(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _create_optimizer(network: Network, settings: TrainingSettings) -> torch.optim.Optimizer:
    """Freeze the layers that `settings` specifies, and return an optimizer for the rest."""
    rates: dict[nn.Parameter, float] = {}
    encoder = getattr(network, "encoder", None)
    if isinstance(encoder, Encoder):
        rates = _configure_encoder_layers(encoder, settings)
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter in network.parameters():
        if parameter.requires_grad:
            skips_decay = settings.optimizer == "adamw" and parameter.ndim < 2
            key = (
                rates.get(parameter, settings.learning_rate),
                0 if skips_decay else settings.weight_decay,
            )
            groups.setdefault(key, []).append(parameter)
    parameter_groups: list[dict[str, Any]] = [
        {"params": parameters, "lr": rate, "peak_lr": rate, "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]
    match settings.optimizer:
        case "adam":
            return torch.optim.Adam(parameter_groups, fused=True)
        case "adamw":
            return torch.optim.AdamW(parameter_groups, betas=(0.9, 0.98), eps=1e-6, fused=True)
        case "adagrad":
            return torch.optim.Adagrad(parameter_groups)
        case "sgd":
            return torch.optim.SGD(parameter_groups, momentum=settings.momentum)
    raise InputError(f"Unknown optimizer {settings.optimizer!r}. Use adam, adamw, adagrad or sgd.")


def _set_learning_rates(
    optimizer: torch.optim.Optimizer, warmup: float | None, progress: float
) -> None:
    """Apply linear warmup and decay. `progress` is the completed fraction of all steps."""
    if warmup is not None:
        factor = progress / warmup if progress < warmup else (1 - progress) / (1 - warmup)
        for group in optimizer.param_groups:
            group["lr"] = group["peak_lr"] * factor


def _configure_encoder_layers(
    encoder: Encoder, settings: TrainingSettings
) -> dict[nn.Parameter, float]:
    """Freeze the lowest layers of `encoder`, and return the learning rate of each parameter."""
    embeddings = nn.ModuleList([encoder.words, encoder.positions, encoder.segments, encoder.norm])
    layers: list[nn.Module] = [embeddings, *encoder.layers]
    rates = dict.fromkeys(encoder.parameters(), settings.encoder_rate)
    for index, layer in enumerate(layers):
        layer.requires_grad_(settings.frozen_layers is None or index > settings.frozen_layers)
        rate = settings.encoder_rate * settings.layer_decay ** (len(layers) - 1 - index)
        rates |= dict.fromkeys(layer.parameters(), rate)
    return rates


_LOG_INTERVAL_SECONDS = 60


class _ProgressReporter:
    """Shows a progress bar on a terminal, or else periodic log lines, if the log level is INFO."""

    def __init__(self, total: int, completed_count: int) -> None:
        self._is_terminal = log.isEnabledFor(logging.INFO) and sys.stderr.isatty()
        self._bar = tqdm(
            total=total,
            initial=completed_count,
            disable=not self._is_terminal,
            leave=False,
            smoothing=0.05,
            bar_format="{desc} {percentage:3.0f}%|{bar}| at most {remaining} left",
        )
        self._total, self._initial_count, self._completed_count = (
            total,
            completed_count,
            completed_count,
        )
        self._start_time = self._last_log_time = time.monotonic()

    def advance(self, description: str) -> None:
        self._completed_count += 1
        self._bar.set_description_str(description, refresh=False)
        self._bar.update()
        now = time.monotonic()
        if not self._is_terminal and now - self._last_log_time > _LOG_INTERVAL_SECONDS:
            self._last_log_time = now
            seconds_per_step = (now - self._start_time) / (
                self._completed_count - self._initial_count
            )
            remaining_time = tqdm.format_interval(
                seconds_per_step * max(0, self._total - self._completed_count)
            )
            log.info(
                "%s, %.0f%%, at most %s left",
                description,
                100 * self._completed_count / self._total,
                remaining_time,
            )

    def close(self) -> None:
        self._bar.close()


class _Bfloat16Linear(nn.Linear):
    """A linear layer with float32 weights that trains in bfloat16, which halves the step time."""

    def __init__(self, source: nn.Linear) -> None:
        super().__init__(source.in_features, source.out_features, device="meta")
        self.weight, self.bias = source.weight, source.bias

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.training):
            return super().forward(x).float()


def supports_bfloat16() -> bool:
    """Return whether training runs on a CPU with bfloat16 instructions. Emulation is slower."""
    return select_device().type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def enable_bfloat16(network: nn.Module) -> None:
    """Train the encoder layers of `network` in mixed precision. The saved format is unchanged."""
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Linear) and name.startswith("encoder.layers"):
            network.set_submodule(name, _Bfloat16Linear(module))
