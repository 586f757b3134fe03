"""Giving objects their classes."""

from qtpy.QtWidgets import QComboBox, QSizePolicy

from ..controller import commands
from ..controller.notices import reporting
from ..controller.session import Session
from ..controller.workspace import Workspace
from ..state.targets import class_names
from .controls import Note, row
from .panel import CommandButtons, SessionPanel


class ClassPanel(SessionPanel):
    """Shows the class of the object in hand. Choosing or typing another corrects it, and holds for new objects."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.whose = Note("The object that the class is given to. Click a point to choose another.")
        self.choice = QComboBox()
        self.choice.setEditable(True)
        self.choice.setCompleter(None)
        self.choice.setToolTip("Choose a class, or type a new one and press Enter.")
        self.choice.setPlaceholderText("type a name")
        self.choice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.choice.textActivated.connect(self._choose)
        self.commands = CommandButtons(workspace, (commands.NEXT_CLASS, commands.NEW_BOX))
        self.classes: tuple[str, ...] = ()
        self.add(row(self.whose, self.choice), self.commands)
        self.attach()

    def connect_to(self, session: Session) -> None:
        session.project.changed.connect(self._list)
        self._list(None)

    def refresh(self, session: Session | None) -> None:
        self.choice.setEnabled(session is not None)
        if session is not None:
            editor = session.editor
            instance = editor.current_object
            self.whose.say("Class of new objects" if instance is None else f"Class of object {instance.name}")
            if not self.choice.hasFocus():
                self.choice.setCurrentText(editor.current_class)

    def _list(self, image: object) -> None:
        model = self.workspace.models.current
        known = class_names(self.session.project) if image is None else self.classes
        here = (one.class_name for one in self.session.editor.objects)
        names = tuple(filter(None, dict.fromkeys([*known, *here, *(() if model is None else model.classes)])))
        if names != self.classes:
            self.classes = names
            self.choice.clear()
            self.choice.addItems(names)
            self._refresh()

    def _choose(self, name: str) -> None:
        with reporting():
            self.session.editor.set_class(name)
        self.release_keyboard()
