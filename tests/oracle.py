"""A model's answers, one row and one bit at a time, straight from the definitions."""

from functools import reduce
from operator import xor

from alnhdl.model import ArgMax, HashedRams, Labels, Level, Nearest, Tables, Test, Votes


def number(bits):
    return sum(int(bit) << place for place, bit in enumerate(bits))


def encoder_bit(encoder, index, row, noise):
    code, operand = row[encoder.fields[index]], int(encoder.operands[index])
    return {
        Test.AT_LEAST: lambda: code >= operand,
        Test.EQUALS: lambda: code == operand,
        Test.BIT: lambda: code >> operand & 1,
        Test.LESS: lambda: code < row[operand],
        Test.WALK: lambda: sum(code >= cut for cut in encoder.walks[operand]) % 2,
        Test.NOISE: lambda: noise >> operand & 1,
    }[encoder.tests[index]]()


def tree_output(trees, tree, signals, node=0):
    nodes = trees.counters.shape[1]
    if node >= nodes:
        literal = int(trees.leaves[tree, node - nodes])
        return signals[literal // 2] ^ literal % 2
    left, right = (tree_output(trees, tree, signals, 2 * node + side) for side in (1, 2))
    b1, b2 = (int(counter) >> trees.counter_bits - 1 for counter in trees.counters[tree, node])
    return int((b1 + 1) * left + (b2 + 1) * right >= 2)


def all_signals(model, row, noise=0):
    signals = [0] + [int(encoder_bit(model.encoder, bit, row, noise)) for bit in range(len(model.encoder))]
    for layer in model.layers:
        for node in range(len(layer)):
            if isinstance(layer, Tables):
                signals.append(int(layer.entries[node]) >> number(signals[p] for p in layer.pins[node]) & 1)
            else:
                ayes = sum(tree_output(layer, node * layer.vote + n, signals) for n in range(layer.vote))
                signals.append(int(2 * ayes > layer.vote))
    return signals


def ram_entry(rams, target, node, signals):
    bits = [signals[pin] for pin in rams.pins[target, node]]
    if isinstance(rams, HashedRams):
        slots = (reduce(xor, (int(w) * b for w, b in zip(words, bits, strict=True))) for words in rams.hashes)
        return min(int(rams.counts[target, node, slot]) for slot in slots)
    start, stop = rams.starts[target * rams.pins.shape[1] + node :][:2]
    table = dict(zip(rams.keys[start:stop].tolist(), rams.counts[start:stop].tolist(), strict=True))
    return table.get(number(bits), 0)


def all_scores(scorer, signals):
    scores = [0] * len(scorer.bounds)
    if isinstance(scorer, Votes):
        scores = scorer.bias.tolist()
        for signal, target, weight in zip(scorer.signals, scorer.targets, scorer.weights, strict=True):
            scores[target] += int(weight) * signals[signal]
    elif isinstance(scorer, Nearest):
        for pins, patterns in zip(scorer.pins, scorer.patterns, strict=True):
            query = number(signals[pin] for pin in pins)
            distances = [(query ^ int.from_bytes(stored, "little")).bit_count() for stored in patterns]
            scores = (scores + scorer.values[distances.index(min(distances))]).tolist()
    else:
        for target in range(len(scores)):
            entries = [ram_entry(scorer, target, node, signals) for node in range(scorer.pins.shape[1])]
            scores[target] = sum(e if scorer.threshold is None else e >= scorer.threshold for e in entries)
    return scores


def output_word(head, scores):
    if isinstance(head, ArgMax):
        return scores.index(max(scores))
    if isinstance(head, Labels):
        return number(score >= threshold for score, threshold in zip(scores, head.thresholds, strict=True))
    if isinstance(head, Level):
        return min(max(scores[0] >> head.shift, 0), 2**head.width - 1)
    return min(scores[0] // scores[1], 2**head.width - 1) if scores[1] else head.fallback


def output_words(model, codes):
    words, noise = [], 0x9E3779B9
    for row in codes.tolist():
        words.append(output_word(model.head, all_scores(model.scorer, all_signals(model, row, noise))))
        noise ^= noise << 13 & 0xFFFFFFFF
        noise ^= noise >> 17
        noise ^= noise << 5 & 0xFFFFFFFF
    return words
