package tomlfile

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/plain"
)

// repair rewrites what people type as strict TOML for the given type. It adds and removes no line.
func repair(path, text string, root reflect.Type) (string, error) {
	var strict strings.Builder
	done, spellings := 0, map[string]string{}
	scanned := newScanner(text)
	if scanned.tooDeep {
		return "", &Error{path, lineAt(text, scanned.at),
			fmt.Sprintf("lists and tables are nested more than %d deep", maxNesting)}
	}
	for _, e := range scanned.entries {
		fail := func(err error) (string, error) { return "", &Error{path, lineAt(text, e.offset), fault.Text(err)} }
		want, isField, err := typeAt(root, e.key)
		if err != nil {
			return fail(err)
		}
		// The parser reads Version as version, and would let either of the two win.
		key := strings.Join(e.key, ".")
		if earlier := spellings[strings.ToLower(key)]; isField && earlier != "" && earlier != key {
			return fail(fmt.Errorf("%q is also given as %q; keep one", key, earlier))
		}
		spellings[strings.ToLower(key)] = key

		name, value, item := e.key[len(e.key)-1], e.value.of(text), itemType(want)
		switch isTable := !isText(item) && (item.Kind() == reflect.Struct || item.Kind() == reflect.Map); {
		case !isTable && (e.header || strings.HasPrefix(value, "{")):
			return fail(fmt.Errorf("%q takes a value, not a table", name))
		case isTable && len(e.scalars) > 0:
			return fail(fmt.Errorf("%q is a table: write [%s] on a line by itself, and its keys below", name, name))
		case item == want && strings.HasPrefix(value, "["):
			return fail(fmt.Errorf("%q takes one value, not a list", name))
		}
		for _, scalar := range e.scalars {
			repaired, err := repairScalar(scalar.of(text), item)
			if err != nil {
				return fail(fmt.Errorf("%q %w", name, err))
			}
			if item != want && scalar == e.value {
				repaired = "[" + repaired + "]"
			}
			strict.WriteString(text[done:scalar.start] + repaired)
			done = scalar.end
		}
	}
	return strict.String() + text[done:], nil
}

func repairScalar(typed string, want reflect.Type) (string, error) {
	bare := Unquote(typed)
	switch {
	case isText(want) && typed[0] != '"' && typed[0] != '\'':
		return Quote(bare), nil
	case isText(want):
		return typed, nil
	case want.Kind() == reflect.Bool:
		switch strings.ToLower(bare) {
		case "true", "yes", "on", "1":
			return "true", nil
		case "false", "no", "off", "0":
			return "false", nil
		}
		return "", fmt.Errorf("is true or false, not %s", typed)
	case strings.Trim(bare, "0123456789+-._eExo") != "" && !strings.HasPrefix(bare, "0x"):
		return "", fmt.Errorf("is a number, not %s", typed)
	}
	return bare, nil
}

// typeAt follows a key through a type, and reports whether it ends at a struct's field.
func typeAt(t reflect.Type, key []string) (_ reflect.Type, isField bool, _ error) {
	for i, part := range key {
		switch t = itemType(t); {
		case t.Kind() == reflect.Map && !isText(t):
			t, isField = t.Elem(), false
		case t.Kind() == reflect.Struct && !isText(t):
			field, err := fieldFor(t, part)
			if err != nil {
				return nil, false, err
			}
			t, isField = field, true
		default:
			return nil, false, fmt.Errorf("%q takes a value, not a table; a key with dots in it needs quotes", key[i-1])
		}
	}
	return pointee(t), isField, nil
}

func fieldFor(t reflect.Type, key string) (reflect.Type, error) {
	var known []string
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if name == "" && !field.Anonymous {
			name = strings.ToLower(field.Name)
		}
		if !field.IsExported() || name == "" || name == "-" || slices.Contains(known, name) {
			continue
		}
		if strings.EqualFold(name, key) {
			return field.Type, nil
		}
		known = append(known, name)
	}
	if nearest := plain.Nearest(key, known); len(nearest) > 0 {
		return nil, fault.Errorf("unknown key %q; did you mean %q?", key, nearest[0]).
			Next("the keys here are: %s", strings.Join(known, ", "))
	}
	return nil, fmt.Errorf("unknown key %q", key)
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// itemType is what a list holds, or else the type itself.
func itemType(t reflect.Type) reflect.Type {
	if t = pointee(t); (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && !isText(t) {
		return itemType(t.Elem())
	}
	return t
}

func isText(t reflect.Type) bool {
	return t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}
