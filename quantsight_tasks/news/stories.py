"""Clusters questions by story, with a model that reads them side by side."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.solver import Generate, Solver, TaskState, solver
from scipy.cluster.hierarchy import DisjointSet

from quantsight_tasks.news import prompts
from quantsight_tasks.news.replies import Groups, read_reply
from quantsight_tasks.news.spending import Models
from quantsight_tasks.records import Question
from quantsight_tasks.spending import CapReached

MAX_QUESTIONS_IN_STORY = 6
QUESTIONS_IN_ONE_CALL = 500


def grouping_task(questions: Sequence[Question], models: Models) -> Task:
    """Return a task whose samples store the reviewer's `Groups` of positions in `questions`.

    A long list takes several calls, so like questions should be next to each other.
    """

    @solver
    def group_by_story() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            with suppress(CapReached, ValueError):
                groups = read_reply(await models.ask("reviewer", state.messages), Groups)
                state.store.set("groups", groups.model_dump())
            return state

        return solve

    numbered = [(str(number), question.question) for number, question in enumerate(questions)]
    samples = [
        Sample(prompts.chat_messages(prompts.GROUP, dict(numbered[first:][:QUESTIONS_IN_ONE_CALL])))
        for first in range(0, len(numbered), QUESTIONS_IN_ONE_CALL)
    ]
    return Task(
        name="group_by_story", dataset=samples, solver=group_by_story(), fail_on_error=False
    )


def merge_stories(
    groups: Sequence[Sequence[Question]], questions: Sequence[Question]
) -> list[Question]:
    """Return the questions with each group's clusters merged, under their commonest name."""
    sizes = Counter(question.cluster for question in questions)
    stories = DisjointSet(sizes)
    for group in groups:
        for question in group[1:]:
            stories.merge(group[0].cluster, question.cluster)
    names = {
        cluster: min(story, key=lambda name: (-sizes[name], name))
        for story in stories.subsets()
        for cluster in story
    }
    return [one.model_copy(update={"cluster": names[one.cluster]}) for one in questions]


def beyond_story_limit(questions: Sequence[Question]) -> list[Question]:
    """Return the questions that come after the first six of their story."""
    seen: Counter[str] = Counter()
    extra = []
    for question in questions:
        seen[question.cluster] += 1
        if seen[question.cluster] > MAX_QUESTIONS_IN_STORY:
            extra.append(question)
    return extra
