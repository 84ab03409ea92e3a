package tomlfile

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/plain"
)

// source is a file's name and text, for errors.
type source struct{ path, text string }

func (s source) errorf(key []string, format string, args ...any) *fault.Error {
	return fault.Wrap(At(s.path, Line(s.text, key...), fmt.Errorf(format, args...)))
}

// convert turns a parsed value, which is all text, into the lists, booleans and numbers that a type has.
func (s source) convert(value any, to reflect.Type, key []string) (_ any, err error) {
	kind, name := to.Kind(), key[len(key)-1]
	if reflect.PointerTo(to).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		kind = reflect.String
	}
	table, isTable := value.(map[string]any)
	text, isText := value.(string)
	switch {
	case kind == reflect.Pointer:
		return s.convert(value, to.Elem(), key)
	case kind == reflect.Slice:
		return s.convertList(value, to.Elem(), key)
	case isTable && (kind == reflect.Struct || kind == reflect.Map):
		return table, s.convertTable(table, to, key)
	case kind == reflect.Struct || kind == reflect.Map:
		return nil, s.errorf(key, "%q is a table: write [%[1]s] on a line by itself, and its keys below", name)
	case isTable:
		return nil, s.errorf(key, "%q takes a value, not a table; a key with dots in it needs quotes", name)
	case !isText:
		return nil, s.errorf(key, "%q takes one value, not a list", name)
	case kind == reflect.String:
		return text, nil
	case kind == reflect.Bool:
		word := slices.Index([]string{"false", "true", "no", "yes", "off", "on", "0", "1"}, strings.ToLower(text))
		if word < 0 {
			return nil, s.errorf(key, "%q is true or false, not %s", name, text)
		}
		return word%2 == 1, nil
	}
	if value, err = strconv.ParseInt(text, 0, 64); err != nil {
		return nil, s.errorf(key, "%q is a number, not %s", name, text)
	}
	return value, nil
}

func (s source) convertList(value any, to reflect.Type, key []string) (list []any, err error) {
	switch value := value.(type) {
	case []any:
		list = value
	case []map[string]any:
		for _, table := range value {
			list = append(list, table)
		}
	default:
		list = []any{value}
	}
	for i := range list {
		if list[i], err = s.convert(list[i], to, key); err != nil {
			return nil, err
		}
		if _, isTable := list[i].(map[string]any); isTable {
			key = append(key, key[len(key)-1]) // That is how Line counts tables.
		}
	}
	return list, nil
}

func (s source) convertTable(table map[string]any, to reflect.Type, key []string) (err error) {
	names, types := fieldsOf(to)
	spellings := make([]string, len(names))
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key := append(key, name)
		switch i := slices.Index(names, strings.ToLower(name)); {
		case to.Kind() == reflect.Map:
			table[name], err = s.convert(table[name], to.Elem(), key)
		case i < 0:
			hint := ""
			if nearest := plain.Nearest(name, names); len(nearest) > 0 {
				hint = fmt.Sprintf("; did you mean %q?", nearest[0])
			}
			err = s.errorf(key, "unknown key %q%s", name, hint).Next("the keys here are: %s", plain.Join(names))
		case spellings[i] != "":
			// The decoder would let either of the two win.
			err = s.errorf(append(key, name), "%q is also given as %q; keep one", spellings[i], name)
		default:
			spellings[i] = name
			table[name], err = s.convert(table[name], types[i], key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func fieldsOf(t reflect.Type) (names []string, types []reflect.Type) {
	if t.Kind() != reflect.Struct {
		return nil, nil
	}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if name == "" && !field.Anonymous {
			name = strings.ToLower(field.Name)
		}
		if field.IsExported() && name != "" && name != "-" && !slices.Contains(names, name) {
			names, types = append(names, name), append(types, field.Type)
		}
	}
	return names, types
}
