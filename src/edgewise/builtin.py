"""The core's own commands and formats, which arrive through the same hooks as a plugin's."""

from dataclasses import replace

from edgewise.contract.hooks import Command, Format, Plot, hookimpl
from edgewise.inputs import genotypes, networks


@hookimpl
def edgewise_commands() -> list[Command]:
    at = "edgewise.commands"
    groups = {
        "Get started": [
            Command("demo", f"{at}.demo:demo", "Try a method on generated data with a known answer."),
            Command("scorers", f"{at}.scorers:scorers", "List the scorers, or describe one."),
            Command("compile", f"{at}.demo:compile_", "Compile the kernels now, and not on first use."),
            Command("plugin new", f"{at}.scaffold:new", "Start a plugin package of your own."),
        ],
        "Make networks": [
            Command("import", f"{at}.importing:import_", "Store a network file as a run."),
            Command("filter", f"{at}.runs:filter", "Keep part of a run's edges as a new run."),
            Command("consensus", f"{at}.consensus:consensus", "Combine several runs into one."),
            Command("rerun", f"{at}.rerun:rerun", "Repeat a run from its stored inputs by today's scorers."),
        ],
        "Manage runs": [
            Command("runs", f"{at}.runs:runs", "List the stored runs."),
            Command("show", f"{at}.runs:show", "Describe a run and where it came from."),
            Command("annotate", f"{at}.annotate:annotate", "Give nodes properties from a table."),
            Command("rm", f"{at}.runs:rm", "Remove runs."),
        ],
        "Query the graph": [
            Command("neighbours", f"{at}.neighbours:neighbours", "List the edges around a node."),
            Command("explain", f"{at}.explain:explain", "Say what each run found for a pair, and from what."),
            Command("query", f"{at}.query:query", "Ask a question in Cypher."),
            Command("path", f"{at}.path:path", "Find a shortest path between two nodes.", method="shortest_path"),
            Command("centrality", f"{at}.centrality:centrality", "Rank nodes by degree, PageRank and betweenness."),
            Command("push", f"{at}.server:push", "Copy runs to a Neo4j server."),
            Command("pull", f"{at}.server:pull", "Copy runs from a Neo4j server."),
        ],
        "Analyse networks": [
            Command("modules", f"{at}.modules:modules", "Group a run's nodes into modules."),
            Command("enrich", f"{at}.enrich:enrich", "Test modules, or each source's targets, for gene sets."),
            Command("compare", f"{at}.compare:compare", "Compare networks and their similarities."),
            Command("evaluate", f"{at}.evaluate:evaluate", "Judge a run against a gold standard."),
        ],
        "Export and draw": [
            Command("export", f"{at}.export:export", "Write runs, or a node's neighbourhood, to a file."),
            Command("report", f"{at}.export:report", "Write a page that shows runs, to open in a browser."),
            Command("plot", f"{at}.plots:plot", "Draw a figure of a run as PNG, SVG or PDF."),
            Command("plots", f"{at}.plots:plots", "List the figures that can be drawn."),
        ],
    }
    return [replace(command, group=group) for group, commands in groups.items() for command in commands]


@hookimpl
def edgewise_formats() -> list[Format]:
    return [
        Format("export", "TSV", (".tsv", ".txt"), "edgewise.output.table_files:write_tsv"),
        Format("export", "CSV", (".csv",), "edgewise.output.table_files:write_csv"),
        Format("export", "Parquet", (".parquet",), "edgewise.output.table_files:write_parquet"),
        Format("export", "Excel", (".xlsx",), "edgewise.output.table_files:write_xlsx"),
        Format("export", "GraphML", (".graphml",), "edgewise.output.network_files:write_graphml"),
        Format("export", "SIF", (".sif",), "edgewise.output.network_files:write_sif"),
        Format("export", "CX2", (".cx2",), "edgewise.output.network_files:write_cx2"),
        Format("export", "HTML", (".html",), "edgewise.output.report.page:write_html"),
        *networks.FORMATS,
        *genotypes.FORMATS,
    ]


@hookimpl
def edgewise_plots() -> list[Plot]:
    at = "edgewise.output.plots"
    return [
        Plot("scores", f"{at}.distributions:scores", "The distribution of the scores."),
        Plot("degrees", f"{at}.distributions:degrees", "How many edges the nodes have."),
        Plot("neighbourhood", f"{at}.neighbourhood:neighbourhood", "The network around a node.", in_report="never"),
        Plot("heatmap", f"{at}.heatmap:heatmap", "The clustered scores, with modules.", in_report="if quick"),
        Plot("densities", f"{at}.evaluation:densities", "Scores of listed pairs against the rest.", in_report="never"),
        Plot("roc", f"{at}.evaluation:roc", "The ROC curve against a gold standard.", in_report="never"),
        Plot("precision-recall", f"{at}.evaluation:precision_recall", "Precision against recall.", in_report="never"),
    ]
