"""Colours and type, for the window and for figures."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from raccer.whynot.registry import described_method
from raccer_assets import SPRITES

BODY, SMALL, TITLE, LARGE = 13, 12, 14, 17
"""Sizes of type on screen, in pixels."""


@dataclass(frozen=True)
class Theme:
    page: str
    card: str
    border: str
    cell: str
    soil: str
    ink: str
    muted: str
    faint: str
    agent: str
    ice: str
    accent: str
    good: str
    bad: str
    orange: str
    purple: str
    teal: str
    pink: str
    transparent: bool = False

    def method(self, name: str) -> str:
        """The colour that the method declares."""
        return self.named(described_method(name).colour)

    def named(self, colour: str) -> str:
        """From one of the theme's names, such as "good", or from "#rrggbb"."""
        value: str = colour if colour.startswith("#") else getattr(self, colour)
        return value

    def tint(self, colour: str, strength: float = 0.13) -> str:
        """An opaque mix with the card's colour: transparency turns into bitmaps in some files."""
        return mixed(colour, self.card, strength)


@lru_cache(maxsize=512)
def mixed(top: str, ground: str, strength: float) -> str:
    pairs = zip(bytes.fromhex(top[1:]), bytes.fromhex(ground[1:]), strict=True)
    return "#" + bytes(round(below + (above - below) * strength) for above, below in pairs).hex()


LIGHT = Theme(
    page="#f1f3f7",
    card="#ffffff",
    border="#dde1e9",
    cell="#eef0f5",
    soil="#e3ebe1",
    ink="#1b2030",
    muted="#5c677d",
    faint="#b3bccc",
    agent="#24407c",
    ice="#b4dcf4",
    accent="#2360cc",
    good="#0f7a57",
    bad="#b8322a",
    orange="#b85708",
    purple="#8744b8",
    teal="#0b7285",
    pink="#b52d73",
)
DARK = Theme(
    page="#13161d",
    card="#1d212b",
    border="#333949",
    cell="#2a2f3d",
    soil="#2a3733",
    ink="#e9ecf3",
    muted="#a0aabe",
    faint="#566078",
    agent="#8fb4f7",
    ice="#2f5870",
    accent="#6ba1ff",
    good="#4cd0a0",
    bad="#ff8a80",
    orange="#f3a04d",
    purple="#c595f0",
    teal="#4cc6d9",
    pink="#f58bc0",
)
STYLES = {"light": LIGHT, "dark": DARK, "transparent": replace(LIGHT, transparent=True)}

_current = LIGHT


def current() -> Theme:
    return _current


@cache
def _family() -> str:
    return "Inter" if QFontDatabase.hasFamily("Inter") else QGuiApplication.font().family()


@cache
def font(size: int = BODY, bold: bool = False) -> QFont:
    chosen = QFont(_family())
    chosen.setPixelSize(size)
    chosen.setBold(bold)
    # Unhinted text is as wide at any scale, so a figure breaks its lines as its preview does.
    chosen.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    # Inter would show an id such as 8x8 as 8×8, which is not what to type.
    chosen.setFeature(QFont.Tag("calt"), 0)
    return chosen


def follow_system(app: QApplication) -> None:
    def choose(scheme: Qt.ColorScheme) -> None:
        apply(app, DARK if scheme == Qt.ColorScheme.Dark else LIGHT)

    app.setStyle("Fusion")
    app.setFont(font())
    app.styleHints().colorSchemeChanged.connect(choose)
    choose(app.styleHints().colorScheme())


def apply(app: QApplication, theme: Theme) -> None:
    global _current
    _current = theme
    palette, role = QPalette(QColor(theme.card), QColor(theme.page)), QPalette.ColorRole
    for roles, colour in (
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), theme.ink),
        ((role.Base, role.ToolTipBase, role.HighlightedText), theme.card),
        ((role.Highlight, role.Accent, role.Link), theme.accent),
        ((role.PlaceholderText,), theme.muted),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    app.setPalette(palette)
    app.setStyleSheet(_style_sheet(theme) + type_sheet(1))


def type_sheet(scale: float) -> str:
    body, small, title, large = (round(size * scale) for size in (BODY, SMALL, TITLE, LARGE))
    return f"""
    QWidget {{ font-size: {body}px; }}
    QLabel[role=muted], QLabel[role=bad], QPushButton[role=link] {{ font-size: {small}px; }}
    QLabel[role=title], QTabBar, QPushButton[role=tab] {{ font-size: {title}px; }}
    QLabel[role=large] {{ font-size: {large}px; }}
    """


def _style_sheet(t: Theme) -> str:
    lit, sprites = t.tint(t.accent), SPRITES.as_posix()
    return f"""
    QDialog, #bar {{ background: {t.card}; }}
    #bar {{ border-bottom: 1px solid {t.border}; }}
    #card {{ background: {t.card}; border: 1px solid {t.border}; border-radius: 9px; }}
    #popup {{ background: {t.card}; border: 1px solid {t.muted}; }}
    #banner {{ background: {lit}; border: 1px solid {t.accent}; border-radius: 9px; }}
    #banner[role=bad] {{ background: {t.tint(t.bad)}; border-color: {t.bad}; }}
    QLabel[role=title] {{ font-weight: bold; }}
    QLabel[role=muted] {{ color: {t.muted}; }}
    QLabel[role=bad] {{ color: {t.bad}; }}
    QPushButton, QToolButton, QComboBox, QLineEdit, QAbstractSpinBox {{
        background: {t.card}; border: 1px solid {t.border}; border-radius: 6px; padding: 5px 10px;
        outline: none; }}
    QToolButton {{ padding: 0; }}
    QPushButton:hover, QToolButton:hover, QComboBox:hover {{ background: {t.cell}; }}
    QPushButton:checked, QToolButton:checked {{ background: {lit}; border-color: {t.accent}; }}
    QPushButton:focus, QToolButton:focus, QComboBox:focus, QLineEdit:focus,
    QAbstractSpinBox:focus {{ border-color: {t.ink}; }}
    QWidget:disabled {{ color: {t.faint}; }}
    QPushButton[role=primary] {{ background: {t.accent}; color: {t.card}; font-weight: bold;
        border-color: {t.accent}; }}
    QPushButton[role=primary]:focus {{ border-color: {t.ink}; }}
    QPushButton[role=primary]:disabled {{ background: {t.faint}; border-color: {t.faint}; }}
    QPushButton[role=link] {{ color: {t.accent}; background: {lit}; border-color: {lit};
        border-radius: 10px; padding: 2px 7px; font-weight: bold; }}
    QPushButton[role=link]:focus {{ border-color: {t.ink}; }}
    QPushButton::menu-indicator {{ image: url("{sprites}/chevron.svg"); width: 10px; height: 10px;
        subcontrol-position: center right; right: 6px; }}
    QPushButton[role=tab] {{ color: {t.muted}; font-weight: bold; padding: 7px 9px;
        border: none; border-radius: 0; border-bottom: 2px solid transparent; }}
    QPushButton[role=menu], #more {{ padding-right: 20px; }}
    QPushButton[role=tab][front=true] {{ color: {t.accent}; border-bottom-color: {t.accent}; }}
    QPushButton[role=tab]:focus {{ background: {lit}; }}
    QComboBox {{ combobox-popup: 0; }}
    QComboBox::drop-down {{ border: none; width: 20px; }}
    QComboBox::down-arrow {{ image: url("{sprites}/chevron.svg"); width: 10px; }}
    QMenu, QAbstractItemView, QToolTip {{ background: {t.card}; color: {t.ink};
        border: 1px solid {t.border}; outline: none; }}
    QToolTip {{ padding: 4px; }}
    QMenu::item {{ padding: 6px 18px; }}
    QAbstractItemView::item {{ padding: 4px; }}
    QMenu::item:selected, QAbstractItemView::item:selected {{ background: {lit}; color: {t.ink}; }}
    QTabBar {{ qproperty-drawBase: 0; outline: none; font-weight: bold; }}
    QTabBar::tab {{ color: {t.muted}; padding: 7px 9px;
        border: none; border-bottom: 2px solid transparent; }}
    QTabBar::tab:selected {{ color: {t.accent}; border-bottom-color: {t.accent}; }}
    QTabBar::tab:selected:focus {{ background: {lit}; }}
    QCheckBox::indicator, QRadioButton::indicator {{ width: 14px; height: 14px;
        border: 1px solid {t.muted}; border-radius: 4px; }}
    QRadioButton::indicator {{ border-radius: 8px; }}
    QCheckBox::indicator:checked, QRadioButton::indicator:checked {{ background: {LIGHT.accent};
        border-color: {LIGHT.accent}; image: url("{sprites}/tick.svg"); }}
    QSlider {{ min-height: 18px; }}
    QSlider::groove:horizontal {{ height: 4px; background: {t.border}; border-radius: 2px; }}
    QSlider::sub-page:horizontal {{ background: {t.accent}; border-radius: 2px; }}
    QSlider::handle:horizontal {{ width: 10px; margin: -5px 0; border-radius: 7px;
        background: {t.card}; border: 2px solid {t.accent}; }}
    QSlider::handle:horizontal:focus {{ background: {t.accent}; }}
    QSlider::sub-page:horizontal:disabled {{ background: {t.border}; }}
    QSlider::handle:horizontal:disabled {{ border-color: {t.faint}; }}
    #scrolling {{ background: transparent; }}
    QScrollBar {{ background: transparent; }}
    QScrollBar:vertical {{ width: 10px; padding-left: 3px; }}
    QScrollBar:horizontal {{ height: 10px; padding-top: 3px; }}
    QScrollBar::handle {{ background: {t.faint}; border-radius: 3px;
        min-height: 24px; min-width: 7px; }}
    QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
    QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
    QProgressBar {{ background: {t.cell}; border: none; border-radius: 3px; max-height: 6px; }}
    QProgressBar::chunk {{ background: {t.accent}; border-radius: 3px; }}
    """
