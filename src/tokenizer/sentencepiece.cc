/* The program's only C++. No exception leaves it. It keeps to the calls that the library's old and
 * new releases share, which leaves out those that give a piece's place in the text. */
extern "C" {
#include "sentencepiece.h"
}

/* SentencePiece 0.2.0 needs it and does not include it. */
#include <cstdint>

#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <exception>
#include <memory>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

/* The library's own class before 0.2.2, and Abseil's since. */
using Status = decltype(sentencepiece::SentencePieceProcessor().status());

struct SentencePiece {
    sentencepiece::SentencePieceProcessor processor;
    std::vector<std::string> names;
};

namespace {

class LineIterator : public sentencepiece::SentenceIterator {
  public:
    explicit LineIterator(const char *text) : lines(text) {
        std::getline(lines, line);
    }
    bool done() const override {
        return lines.fail();
    }
    void Next() override {
        std::getline(lines, line);
    }
    const std::string &value() const override {
        return line;
    }
    Status status() const override {
        return {};
    }

  private:
    std::istringstream lines;
    std::string line;
};

template <typename Call> bool guarded(Error *error, Call call) {
    try {
        const Status status = call();
        return status.ok() || error_set(error, "%s", std::string(status.message()).c_str());
    } catch (const std::exception &exception) {
        return error_set(error, "%s", exception.what());
    }
}

} // namespace

bool sentencepiece_train(Buffer *model, const char *counted_words, int size, Error *error) {
    return guarded(error, [&] {
        const std::unordered_map<std::string, std::string> options = {
            {"model_type", "bpe"},
            {"input_format", "tsv"},
            {"vocab_size", std::to_string(size)},
            {"hard_vocab_limit", "false"},
            {"normalization_rule_name", "identity"},
            {"remove_extra_whitespaces", "false"},
            {"add_dummy_prefix", "false"},
            {"allow_whitespace_only_pieces", "true"},
            /* Or else it learns pieces such as 1972-07, and cannot copy a number. */
            {"split_digits", "true"},
            {"byte_fallback", "true"},
            {"character_coverage", "1"},
            {"bos_id", "-1"},
            {"eos_id", "-1"},
            /* The trainer blanks this name out of the text, and WikiText is full of "<unk>". */
            {"unk_piece", "<never-used>"},
            {"num_threads", "1"},
            {"minloglevel", "2"},
        };
        LineIterator lines(counted_words);
        std::string bytes;
        Status status = sentencepiece::SentencePieceTrainer::Train(options, &lines, &bytes);
        buffer_append(model, bytes.data(), bytes.size());
        return status;
    });
}

SentencePiece *sentencepiece_load(const char *model, size_t size, Error *error) {
    std::unique_ptr<SentencePiece> loaded;
    const bool ok = guarded(error, [&] {
        loaded = std::make_unique<SentencePiece>();
        Status status = loaded->processor.LoadFromSerializedProto({model, size});
        for (int id = 0; status.ok() && id < loaded->processor.GetPieceSize(); id++)
            loaded->names.emplace_back(loaded->processor.IdToPiece(id));
        return status;
    });
    return ok ? loaded.release() : nullptr;
}

void sentencepiece_free(SentencePiece *model) {
    delete model;
}

int sentencepiece_size(const SentencePiece *model) {
    return static_cast<int>(model->names.size());
}

Piece sentencepiece_piece(const SentencePiece *model, int id) {
    const auto &processor = model->processor;
    const PieceKind kind = processor.IsByte(id)      ? PIECE_BYTE
                           : processor.IsUnknown(id) ? PIECE_UNKNOWN
                           : processor.IsControl(id) ? PIECE_CONTROL
                                                     : PIECE_TEXT;
    return {kind, model->names[id].c_str()};
}

bool sentencepiece_encode(const SentencePiece *model, Buffer *ids, const char *text, size_t size,
                          Error *error) {
    static_assert(sizeof(int) == sizeof(int32_t));
    return guarded(error, [&] {
        std::vector<int> pieces;
        Status status = model->processor.Encode({text, size}, &pieces);
        buffer_append(ids, pieces.data(), pieces.size() * sizeof(int));
        return status;
    });
}

bool sentencepiece_measure(const SentencePiece *model, Buffer *sizes, const char *text, size_t size,
                           Error *error) {
    return guarded(error, [&] {
        std::vector<std::string> pieces; /* an unknown one is the text that it stands for */
        Status status = model->processor.Encode({text, size}, &pieces);
        for (const std::string &piece : pieces) {
            size_t filled =
                model->processor.IsByte(model->processor.PieceToId(piece)) ? 1 : piece.size();
            for (size_t at = 0; (at = piece.find(SPACE_MARK, at)) != std::string::npos; at++)
                filled -= sizeof SPACE_MARK - 1;
            buffer_append(sizes, &filled, sizeof filled);
        }
        return status;
    });
}
