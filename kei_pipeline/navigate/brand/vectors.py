"""Embed the summaries, intents and texts of a brand's rules, and search them by meaning."""

from collections.abc import Container
from typing import Literal, get_args

from kei_pipeline.llm.types import ModelError
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.records import ProgressCallback, ignore_progress
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.workspace import Workspace

VectorCollection = Literal["rule_summary", "rule_intent", "rule_text"]

_KEY_BY_COLLECTION = {"rule_summary": "summary", "rule_intent": "intent", "rule_text": "rule_text"}


def can_embed_rules(workspace: Workspace) -> bool:
    """Return whether a server has the embedding model, which a search by meaning needs."""
    from kei_pipeline.llm.ollama import connect_ollama

    try:
        with connect_ollama(workspace.settings.hosts, workspace.settings.embed_model):
            return True
    except ModelError:
        return False


def embed_brand_rules(
    workspace: Workspace, kb: BrandKnowledgeBase, progress: ProgressCallback = ignore_progress
) -> str:
    """Update all collections. Return "" on success, or the reason why the model failed."""
    from kei_pipeline.rulebook.embeddings import open_embedder

    try:
        with open_workspace_store(workspace) as store, open_embedder(store, workspace) as embedder:
            for collection in get_args(VectorCollection):
                embedder.update(
                    f"{kb.source}/{collection}", _list_rule_texts_to_embed(kb, collection), progress
                )
    except ModelError as error:
        return error.message
    return ""


def rank_rules_by_similarity(
    workspace: Workspace,
    kb: BrandKnowledgeBase,
    collection: VectorCollection,
    query: str,
    among: Container[str],
) -> dict[str, float]:
    """Return cosine similarities by rule id, best first. Changed rules are embedded first."""
    from kei_pipeline.rulebook.embeddings import open_embedder

    with open_workspace_store(workspace) as store, open_embedder(store, workspace) as embedder:
        embedder.update(f"{kb.source}/{collection}", _list_rule_texts_to_embed(kb, collection))
        return embedder.nearest(f"{kb.source}/{collection}", query, among)


def _list_rule_texts_to_embed(
    kb: BrandKnowledgeBase, collection: VectorCollection
) -> dict[str, str]:
    key = _KEY_BY_COLLECTION[collection]
    return {rule.id: rule.facets.entity.get(key) or rule.facets.summary for rule in kb.in_force}
