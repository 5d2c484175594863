"""The rows that voted for each prediction."""

from knn_cli.arrays import Floats, Ints, ranks_within
from knn_cli.features.remarks import EncodingNotes
from knn_cli.files.cells import Cells
from knn_cli.files.records import Batch
from knn_cli.files.writer import Rows, Writer
from knn_cli.learn.votes import ClassTarget
from knn_cli.model.model import Model
from knn_cli.search.neighbors import Neighbors
from knn_cli.settings import Search
from knn_cli.table import Table
from knn_cli.tasks.listing import cells_of, names_of_rows, neighbor_heading
from knn_cli.tasks.queries import Queries

_NO_FATE = "had no neighbour to show"


def explain(model: Model, queries: Queries, search: Search) -> Rows:
    source, writer = queries.source, Writer.like(queries.source)
    voter, rule, encodings = model.voter(search), model.rule, model.encoder.encodings
    labels, id_column = model.target.labels, model.settings.id
    header = ["query", "prediction", "rank", neighbor_heading(model), "distance", "label", "share"]
    voter.index.expect(source.expected_rows or 0, rule.k)

    def labelled(values: Floats) -> Floats | Cells:
        return values if labels is None else Cells(values, labels.values)

    def work(batch: Batch, table: Table) -> tuple[bytes, EncodingNotes]:
        encoded = model.encode_queries(table)

        def voters(found: Neighbors, block: Ints) -> tuple[Floats, ...]:
            votes = voter.votes_of(found, rule, encoded.rows.take(block), None)
            answer = voter.decide(votes, rule, "confidence").value
            each, entry = found.with_copies_listed(voter.index.copies)
            weight = votes.weighted.take(entry)
            if rule.balanced and isinstance(voter.target, ClassTarget):
                weight = weight / voter.target.counts.take(voter.target.values.take(each.row))
            share = weight / each.total(weight).take(each.query)
            shown = (votes.unweighted.take(entry) > 0) & encoded.usable.take(block).take(each.query)
            query = each.query[shown]
            return query, answer.take(query), each.row[shown], each.distance[shown], share[shown]

        query, answer, row, distance, share = voter.index.collect(encoded.rows, rule.k, voters)
        theirs = [
            labelled(answer),
            ranks_within(query) + 1,
            names_of_rows(model.table, id_column, row),
            distance,
            labelled(model.target.values.take(row)),
            share,
            *(cells_of(model.table[name], row, how == "date") for name, how in encodings.items()),
        ]
        mine = names_of_rows(table, queries.id_column, query)
        columns = list(map(writer.brought_in, [mine, *theirs]))
        return writer.lines(None, columns), encoded.remarks

    remarks = EncodingNotes()
    cells_a_row = 4 * rule.k * (len(header) + len(encodings))
    results = queries.stream(work, cells_a_row, "Explaining", remarks)
    return writer.rows(
        writer.own_header(header, list(encodings)),
        results,
        lambda: queries.all_notes + remarks.notes(source.name, _NO_FATE) + _about_distances(model),
    )


def _about_distances(model: Model) -> list[str]:
    if (scale := model.scale) in ("none", "own") or not model.encoder.numeric:
        return []
    return [f"Distances are after {scale} scaling; --scale none gives those of a hand calculation."]
